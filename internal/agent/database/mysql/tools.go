package mysql

import (
	"context"
	"errors"
	"net"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"belay.dev/belay/internal/agent/database"
	"belay.dev/belay/internal/base/errs"
)

// tools are the vendor's programs for a server.
type tools struct {
	client, dumper string
	// outdated means that they are of an earlier release than the server.
	outdated bool
	// options is a file with the address and the user. It also keeps the programs from reading any my.cnf.
	options string
}

func (s *server) findTools(ctx context.Context) (found tools, err error) {
	for _, pair := range [][2]string{{"mariadb", "mariadb-dump"}, {"mysql", "mysqldump"}} {
		client, noClient := database.FindTool(pair[0])
		dumper, noDumper := database.FindTool(pair[1])
		if noClient != nil || noDumper != nil || pair[0] == "mariadb" && s.flavor != mariaDB {
			continue
		}
		if built, err := database.NewTool(ctx, dumper, "--no-defaults", "--version").Output(); err == nil && flavorOf(string(built)) == s.flavor {
			found = tools{client: client, dumper: dumper, outdated: slices.Compare(release(string(built)), release(s.version)) < 0}
			found.options, err = s.writeOptions()
			return found, err
		}
	}
	return found, errs.New(errs.ToolUnusable, "the server is %s %s, and %[1]s's own client and dump program are not on PATH; "+
		"install mariadb and mariadb-dump for MariaDB, or mysql and mysqldump for MySQL, or in a cluster use --option image=IMAGE", s.flavor, s.version)
}

var threeNumbers = regexp.MustCompile(`(\d+)\.(\d+)\.\d+`)

// release returns the major and minor number in the version of a server or of a program.
func release(version string) []int {
	numbers := make([]int, 2)
	if match := threeNumbers.FindStringSubmatch(version); match != nil {
		numbers[0], _ = strconv.Atoi(match[1])
		numbers[1], _ = strconv.Atoi(match[2])
	}
	return numbers
}

func (s *server) atLeast(major, minor int) bool {
	return slices.Compare(release(s.version), []int{major, minor}) >= 0
}

var tlsOptions = map[flavor]map[database.TLS]string{
	mariaDB: {
		"":                  "ssl\nskip-ssl-verify-server-cert",
		database.TLSDisable: "skip-ssl",
		database.TLSRequire: "ssl\nskip-ssl-verify-server-cert",
		database.TLSVerify:  "ssl\nssl-verify-server-cert",
	},
	mySQL: {
		"":                  "loose-get-server-public-key",
		database.TLSDisable: "ssl-mode=DISABLED\nloose-get-server-public-key",
		database.TLSRequire: "ssl-mode=REQUIRED",
		database.TLSVerify:  "ssl-mode=VERIFY_IDENTITY",
	},
}

var optionEscapes = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`)

func (s *server) writeOptions() (path string, err error) {
	option := func(name, value string) string { return name + `="` + optionEscapes.Replace(value) + `"` }
	lines := []string{"[client]", option("user", s.config.User), "default-character-set=utf8mb4", "max-allowed-packet=1G"}
	if s.config.Net == "unix" {
		lines = append(lines, "protocol=socket", option("socket", s.config.Addr), tlsOptions[s.flavor][database.TLSDisable])
	} else {
		host, port, _ := net.SplitHostPort(s.config.Addr)
		lines = append(lines, "protocol=tcp", option("host", host), option("port", port), tlsOptions[s.flavor][s.run.Options.TLS])
	}
	if s.run.Options.CAFile != "" {
		lines = append(lines, option("ssl-ca", s.run.Options.CAFile))
	}
	// After a reconnection the client would go on in another database, and with other settings.
	lines = append(lines, "[mysql]", "connect-timeout=30", "batch", "raw", "skip-column-names", "binary-mode", "skip-reconnect", "")
	file, err := os.CreateTemp(s.run.Scratch, "client-*.cnf")
	if err != nil {
		return "", err
	}
	_, err = file.WriteString(strings.Join(lines, "\n"))
	return file.Name(), errors.Join(err, file.Close())
}

func (s *server) tool(ctx context.Context, path string, args ...string) *database.Tool {
	tool := database.NewTool(ctx, path, append([]string{"--defaults-file=" + s.tools.options}, args...)...)
	tool.Env = slices.DeleteFunc(os.Environ(), func(variable string) bool { return strings.HasPrefix(variable, "MYSQL_PWD=") })
	if s.config.Passwd != "" {
		tool.Env = append(tool.Env, "MYSQL_PWD="+s.config.Passwd)
	}
	return tool
}

var clientError = regexp.MustCompile(`(?m)^(ERROR(?: \d+ \(\w+\))?)(?: at line \d+)?(:.*?)(?: near '.*)?$`)

// explainClient keeps only the client's last error. Its other lines quote the statement that failed, which may hold rows.
func explainClient(err error) error {
	if failure, ok := errors.AsType[*database.ToolError](err); ok {
		if matches := clientError.FindAllStringSubmatch(failure.Output, -1); matches != nil {
			last := matches[len(matches)-1]
			return errors.New(last[1] + last[2])
		}
	}
	return err
}
