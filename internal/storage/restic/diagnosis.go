package restic

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"belay.dev/belay/internal/base/errs"
)

// restic's exit codes.
const (
	// exitPartial means that a backup left something out, or that forget could not remove a snapshot.
	exitPartial       = 3
	exitNoRepository  = 10
	exitLocked        = 11
	exitWrongPassword = 12
	exitInterrupted   = 130
)

const (
	patience    = 2 // retries of one request, in an impatient call
	namedFiles  = 3
	longestText = 500
	// noBucket is S3's answer, which restic takes for a failing store although init would create the bucket.
	noBucket = "The specified bucket does not exist"
	// containsErrors ends a check that has found something.
	containsErrors = "repository contains errors"
	// noSource ends a backup none of whose paths exists.
	noSource = "all source directories/files do not exist"
	// badSetting begins the complaint about a variable such as RESTIC_COMPRESSION.
	badSetting = "invalid value for RESTIC_"
	// temporaryPack begins the name of a file in TMPDIR, in which restic collects data before it uploads that.
	temporaryPack = "restic-temp-pack-"
)

var (
	retryLine     = regexp.MustCompile(`(.*) returned error, retrying after [^:]+: (.*)`)
	recoveredLine = regexp.MustCompile(`(.*) operation successful after \d+ retries`)
	fullDisk      = regexp.MustCompile(`(?i)no space left on device|disk quota exceeded|file too large`)
	damage        = regexp.MustCompile(`ciphertext verification failed|nonce is invalid|invalid data returned|not found in repository|not found in index|` +
		`is damaged|wrong data returned|decompressing blob|hash does not match|file is too short|zero size|` +
		`<data/\w+>.*(no such file|does not exist)|StreamPack.*(no such file|does not exist|too short)|` +
		`pack \w+(: does not exist|: unexpected file size| contains \d+ error|: calculated size)|not found in the index|needed pack files which are missing`)
	// shortFile is a store's answer to a read past the end of a file, which restic does not retry.
	shortFile = regexp.MustCompile(`(?i)\b416\b.*range|range is not satisfiable|InvalidRange`)
	withheld  = regexp.MustCompile(`(?i)permission denied|access denied|forbidden|unauthorized|circuit breaker open|` +
		`input/output error|connection re(fused|set)|timeout`)
	// rereadLine is an error about the parent snapshot, after which restic stores the item from the source.
	rereadLine = regexp.MustCompile(`(?s)^(parts of .* not found in the repository index; storing the file again$|` +
		`tree [0-9a-f]{64} (is not known|could not be loaded); the repository could be damaged)`)
	skippedPath = regexp.MustCompile(` (does not exist|cannot be accessed), skipping$`)
	refusal     = regexp.MustCompile(`(?i)access denied|forbidden|unauthorized|\b40[13]\b|signature|access key|authenticat`)
)

// diagnosis follows restic's standard error, and explains a failure in one line.
type diagnosis struct {
	log                    io.Writer
	impatient, seeksParent bool
	giveUp                 func()

	fatal, first, last, retried, full, damaged string
	// withheld is the message about a file that the store would not hand over, and unremoved that about one which could not be deleted.
	withheld, unremoved string
	// retries counts the failures of each request to the store that has not succeeded since.
	retries map[string]int
	// unreadable counts the items that restic reported, of which items names the first few.
	unreadable int
	items      []string
	// reread counts the items that a backup read anew, since the repository lacks their earlier copy.
	reread int
	// vanished counts the items that were deleted or moved while a backup read them.
	vanished int
	// stuckSnapshot is a snapshot whose file has failed twice, and has not been read since.
	stuckSnapshot string
	// warnings are the lines in which restic says that its answer is not whole.
	warnings []string
}

func (d *diagnosis) read(line []byte) {
	var message struct {
		Type    string `json:"message_type"`
		Message string `json:"message"`
		Item    string `json:"item"`
		During  string `json:"during"`
		Error   struct {
			Message string `json:"message"`
		} `json:"error"`
	}
	text := string(line)
	if json.Unmarshal(line, &message) == nil && message.Type != "" {
		text = cmp.Or(message.Message, message.Error.Message)
		if !strings.Contains(text, message.Item) {
			text = message.Item + ": " + text
		}
	}
	text = oneLine(text)
	switch {
	case message.During == "scan":
		return // the same error comes again when the item is read
	case message.Type == "exit_error", message.Type == "" && strings.HasPrefix(text, "Fatal: "):
		d.fatal = strings.ReplaceAll(text, "Fatal: ", "")
	case rereadLine.MatchString(strings.TrimPrefix(message.Error.Message, message.Item+": ")):
		d.reread++
	case message.During == "archival" && strings.Contains(message.Error.Message, message.Item) && strings.HasSuffix(text, ": no such file or directory"):
		d.vanished++
	case message.Type == "error", skippedPath.MatchString(text):
		d.unreadable++
		if len(d.items) < namedFiles {
			d.items = append(d.items, text)
		}
	case strings.HasPrefix(text, "Ignoring ") || strings.HasPrefix(text, "could not load"):
		d.warnings = append(d.warnings, text)
	case strings.HasPrefix(text, "signal ") || strings.HasSuffix(text, "cleaning up"):
		return
	default:
		d.first = cmp.Or(d.first, text)
		d.last = text
	}
	d.classify(text)
	if d.log != nil {
		fmt.Fprintln(d.log, "restic:", text)
	}
}

func (d *diagnosis) classify(text string) {
	if fullDisk.MatchString(text) {
		d.full = cmp.Or(d.full, text)
	}
	// An error that restic retries may go away, and says nothing yet about the data. Nor does the summary that ends any failed check.
	if (damage.MatchString(text) || shortFile.MatchString(text)) && !retryLine.MatchString(text) && !strings.HasPrefix(text, "The repository ") {
		d.damaged = cmp.Or(d.damaged, text)
	}
	if withheld.MatchString(text) {
		d.withheld = cmp.Or(d.withheld, text)
	}
	if strings.HasPrefix(text, "unable to remove ") {
		d.unremoved = cmp.Or(d.unremoved, text)
	}
	if match := retryLine.FindStringSubmatch(text); match != nil {
		d.recordRetry(match[1], match[2])
	}
	if match := recoveredLine.FindStringSubmatch(text); match != nil {
		delete(d.retries, match[1])
		if snapshotOf(match[1]) == d.stuckSnapshot {
			d.stuckSnapshot = ""
		}
	}
}

// recordRetry counts each request by itself, since a busy store refuses a few among thousands and then answers them.
func (d *diagnosis) recordRetry(request, cause string) {
	if d.retries == nil {
		d.retries = map[string]int{}
	}
	d.retried = cause
	d.retries[request]++
	if d.retries[request] > 1 {
		d.stuckSnapshot = cmp.Or(snapshotOf(request), d.stuckSnapshot)
	}
	if d.impatient && d.retries[request] > patience || d.seeksParent && d.stuckSnapshot != "" {
		d.giveUp()
	}
}

// exitError is the exit status of a process, here or in another container.
type exitError interface {
	error
	ExitCode() int
}

func (d *diagnosis) explain(url, command string, err error) error {
	exit, ok := errors.AsType[exitError](err)
	if !ok {
		return err
	}
	switch code := exit.ExitCode(); {
	case code == exitWrongPassword:
		return errs.New(errs.WrongPassword,
			"wrong password for the repository %s; give the one it was created with, in RESTIC_PASSWORD, RESTIC_PASSWORD_FILE or its Secret",
			url)
	case code == exitNoRepository, command != "init" && strings.Contains(d.fatal+d.retried, noBucket):
		also := "that its disk is mounted"
		if !filepath.IsAbs(url) {
			also = "that it ends with the repository's own directory, which under a BackupPolicy is the namespace's name"
		}
		return errs.New(errs.RepositoryMissing, "there is no repository at %s; check the URL, and %s", url, also)
	case code == exitLocked:
		holder, _, _ := strings.Cut(cmp.Or(d.fatal, d.first), " the `unlock` command")
		return errs.New(errs.Locked, "the repository %s is locked by another program (%s); wait for it to end or, if it is dead, run `restic unlock`",
			url, holder)
	case d.unremoved != "":
		return d.refusedRemoval()
	case d.fatal == noSource:
		return errs.New(errs.SourceMissing, "the source cannot be found (%s); check the path, and that its disk is mounted", d.namedItems())
	case strings.HasPrefix(d.fatal, badSetting):
		return errs.New(errs.Invalid, "restic refuses a setting (%s); correct or remove it, in the environment or in the Repository's Secret", d.fatal)
	case code == exitPartial && command == "backup":
		return errs.New(errs.Incomplete, "the backup is incomplete, as %s could not be read: %s; fix the access or exclude the path, then back up again",
			count(max(d.unreadable, 1), "item"), cmp.Or(d.namedItems(), d.last))
	case strings.Contains(d.full, temporaryPack):
		return errs.New(errs.DiskFull,
			"restic's temporary directory, TMPDIR, is full (%s); free some space there or, with --local, set TMPDIR to another directory", d.full)
	case d.full != "":
		return errs.New(errs.DiskFull, "the disk is full (%s); free some space or choose another place", d.full)
	case d.damaged != "":
		return errs.New(errs.Damaged, "the repository %s is damaged (%s); try another backup, and run `belay check`, which names the repair", url, d.damaged)
	case d.storeFailed():
		cause, _, _ := strings.Cut(cmp.Or(d.retried, d.fatal), " Is there a repository at")
		return errs.New(errs.Unreachable, "cannot reach the repository %s (%s); %s", url, cause, storeCure(url, cause))
	case code == exitInterrupted:
		return errs.New(errs.Failed, "restic %s was stopped before it had finished, by a signal from outside or the loss of its lock; run it again", command)
	default:
		details := slices.DeleteFunc([]string{d.namedItems(), cmp.Or(d.fatal, d.last, exit.Error())}, func(s string) bool { return s == "" })
		return errs.New(errs.Failed, "restic %s failed: %s", command, strings.Join(details, "; "))
	}
}

func (d *diagnosis) refusedRemoval() error {
	return errs.New(errs.Failed, "restic was %s; check that the keys may delete, and that the store is not append-only", d.unremoved)
}

func (d *diagnosis) storeFailed() bool {
	stuck := slices.ContainsFunc(slices.Collect(maps.Values(d.retries)), func(failures int) bool { return failures > patience })
	return stuck || strings.HasPrefix(d.fatal, "unable to open") || strings.HasPrefix(d.fatal, "create repository at")
}

const keysCure = "check the backend's keys and their rights"

// RefusesKeys reports whether an error says that the repository's password, or the keys of its store, do not work.
func RefusesKeys(err error) bool {
	return errs.Is(err, errs.WrongPassword) || errs.Is(err, errs.Unreachable) && strings.Contains(err.Error(), keysCure)
}

func storeCure(url, cause string) string {
	switch {
	case strings.HasPrefix(url, "/"), strings.HasPrefix(url, OnPVC+":"):
		return "check the path, its permissions and that its disk is mounted"
	case strings.Contains(cause, "executable file not found"):
		return "install that program, or put it on PATH"
	case strings.Contains(cause, "x509"):
		return "give the store's CA with RESTIC_CACERT"
	case refusal.MatchString(cause):
		return keysCure
	default:
		return "check the URL, the network and that the store is up"
	}
}

func (d *diagnosis) namedItems() string {
	text := strings.Join(d.items, "; ")
	if more := d.unreadable - len(d.items); more > 0 {
		text += fmt.Sprintf("; and %d more in the log", more)
	}
	return text
}

func count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

func oneLine(text string) string {
	text = strings.TrimSpace(strings.ReplaceAll(text, "\n", " "))
	if len(text) > longestText {
		// Keep both ends: the path comes first and the cause last.
		text = strings.ToValidUTF8(text[:longestText/2]+"…"+text[len(text)-longestText/2:], "")
	}
	return text
}
