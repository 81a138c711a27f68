// Package cures_test causes the failures that docs/troubleshooting.md lists, does what their messages say, and sees them cured.
// Those tests need the build tag e2e. This file does not: it only checks that no reason lacks such a test.
package cures_test

import (
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"belay.dev/belay/internal/testkit"
)

// cures maps each section of the page, and each reason in it, to the package and the name of the test that cures it.
var cures = map[string]map[string]string{
	"Runs and commands": {
		"Ambiguous":         "test/cures TestCuresOfARestoreThatFitsNoBackupOrSeveral",
		"CommandFailed":     "test/cures TestCureOfAFailedCommand",
		"Damaged":           "test/standalone TestTheAdvisedRepairMendsAnOlderBackup",
		"DeadlineExceeded":  "test/cures TestCureOfABudgetThatRanOut",
		"DiskFull":          "test/cures TestCureOfAFullStateDirectory",
		"Displaced":         "test/e2e TestCureOfABackupThatIsDisplaced",
		"Disturbed":         "test/e2e TestCureOfARestoreThatIsDisturbed",
		"Evicted":           "test/e2e TestCuresOfAnEvictedWorker",
		"Failed":            "test/standalone TestForget",
		"Forbidden":         "test/e2e TestFillWithoutTheRightToRebind",
		"ImageUnavailable":  "test/e2e TestCureOfAnImageThatCannotBePulled",
		"InUse":             "test/e2e TestReleasedVolumeIsNamedAndCured",
		"Incomplete":        "test/standalone TestABackupThatLacksAFileOfTheStoreIsIncompleteUntilCured",
		"Interrupted":       "test/cures TestCureOfAnInterruptedRun",
		"Invalid":           "test/cures TestCuresOfAWrongCall",
		"Locked":            "test/standalone TestALockOrARefusalIsNoDamage",
		"MissingKey":        "test/cures TestCuresOfARepositorysSecret",
		"NeedsConsent":      "test/e2e TestPolicyOutlastsItsTenants",
		"NeedsServer":       "test/e2e TestFillFromADump",
		"NoMatch":           "test/cures TestCuresOfARestoreThatFitsNoBackupOrSeveral",
		"NotEmpty":          "test/cures TestCureOfADestinationThatHoldsData",
		"NotFound":          "test/cures TestCuresOfAWrongCall",
		"NotIsolated":       "test/e2e TestDrillStartsTheApplicationCutOff",
		"Bypassable":        "test/offsite TestKeysThatMayBypassTheLockAreReported",
		"NotLocked":         "test/offsite TestStoreThatDoesNotEnforceLocksIsRefused",
		"NotOurs":           "test/cures TestCureOfANameThatIsTaken",
		"NotReady":          "test/cures TestCureOfAStoppedRDSDatabase",
		"NothingStored":     "test/cures TestCureOfADumpThatPrintsNothing",
		"OOMKilled":         "test/e2e TestCuresOfAWorkerThatRunsOutOfMemory",
		"OwnerForced":       "test/e2e TestCuresOfStorageThatForcesItsOwner",
		"PickupTimeout":     "test/cures TestCureOfARunThatWasNotPickedUp",
		"PodNotStarted":     "test/e2e TestCureOfAPodThatLacksItsSecret",
		"Protected":         "test/standalone TestForget",
		"Refused":           "test/e2e TestRestoreWithKubectlAlone",
		"RepositoryChanged": "test/cures TestCureOfTheWrongDisk",
		"RepositoryMissing": "test/cures TestCureOfADiskThatIsNotMounted",
		"SourceMissing":     "test/cures TestCureOfAMissingSource",
		"SourceShrank":      "test/standalone TestLastBackupOfLostMountStaysUntilAccepted",
		"Suspect":           "test/cures TestCureOfASuspectRepository",
		"TargetHeld":        "test/standalone TestRetryFinishesAFailedRestore",
		"ToolUnusable":      "test/standalone TestMissingOrOldRestic",
		"Unreachable":       "test/cures TestCureOfAStoreThatCannotBeReached",
		"Unschedulable":     "test/e2e TestWorkerWaitsForQuota",
		"WorkerLost":        "test/standalone TestWorkerKilledInABackup",
		"WrongOwner":        "test/e2e TestCuresOfFilesThatTheWorkerMayNotRead",
		"WrongPassword":     "test/cures TestCuresOfARepositorysSecret",
	},
	"Schedules": {
		"BackupLost":         "test/cures TestCureOfAScheduleThatHasLostItsBackups",
		"NotEnabled":         "test/e2e TestCuresOfAScheduleWhoseNamespaceIsNotEnabled",
		"Overdue":            "test/cures TestCureOfAScheduleThatIsOverdueWithNoDaemon",
		"RepositoryNotReady": "test/cures TestCureOfAScheduleWhoseRepositoryDoesNotOpen",
	},
	"Modules": {
		"BackupFailed":     "test/cures TestCureOfAnUpgradeWhoseBackupFailed",
		"DeadlineExceeded": "test/modules TestManifestStateStaysLive",
		"DependencyCycle":  "test/modules TestDependenciesAndExports",
		"Forbidden":        "test/cures TestCuresOfAChartThatCannotBeFetched",
		"HookFailed":       "test/e2e TestCuresOfHooksThatRunOutOfTime",
		"Interrupted":      "test/standalone TestModuleCommands",
		"Invalid":          "test/cures TestCuresOfAModuleWhoseSpecIsWrong",
		"NotFound":         "test/cures TestCuresOfAChartThatCannotBeFetched",
		"NotOurs":          "test/modules TestAdoption",
		"NotReady":         "test/modules TestManifestStateStaysLive",
		"ObjectFailed":     "test/modules TestCorrectionInterruptAndRetry",
		"ObjectMissing":    "test/modules TestDrift",
		"PickupTimeout":    "test/cures TestCureOfAModuleThatWasNotPickedUp",
		"RecoveryFailed":   "test/modules TestRecoveryThatFailsHoldsUpgradesBack",
		"RenderFailed":     "test/cures TestCuresOfAModuleWhoseSpecIsWrong",
		"Restored":         "test/modules TestWhatFollowsAFailedUpgrade",
		"RolledBack":       "test/modules TestWhatFollowsAFailedUpgrade",
		"Unobservable":     "test/modules TestManifestStateStaysLive",
		"Unreachable":      "test/cures TestCuresOfAChartThatCannotBeFetched",
	},
	"Servers": {
		"Ambiguous":        "test/cures TestCuresOfAServerThatCannotBeCreated",
		"DeadlineExceeded": "internal/controller/server TestServerEndsByItsDeadline",
		"Forbidden":        "test/cures TestCuresOfAServerThatCannotBeCreated",
		"InUse":            "internal/controller/server TestServerNeverTakesAnAddress",
		"Invalid":          "internal/controller/server TestServerCredentials",
		"MissingKey":       "test/cures TestCuresOfAServerThatCannotBeCreated",
		"NoRouter":         "internal/controller/server TestServerThatCannotHaveItsAddress",
		"NotFound":         "internal/controller/server TestServerThatCannotBeMade",
		"NotOurs":          "internal/controller/server TestServerIsKeptAndAdopted",
		"ObjectFailed":     "internal/controller/server TestServerThatCannotBeMade",
		"QuotaExceeded":    "internal/controller/server TestServerThatCannotHaveItsAddress",
		"Refused":          "internal/controller/server TestServerIsKeptAndAdopted",
		"Unreachable":      "test/standalone TestACloudWithItsOwnCA",
		"WrongPassword":    "internal/controller/server TestServerCredentials",
	},
}

// documentedReasons returns, by section and sorted, the reasons in the first column of the page's tables.
func documentedReasons() map[string][]string {
	heading, reason := regexp.MustCompile(`^## (.*)`), regexp.MustCompile("`([A-Z]\\w+)`")
	reasons, section := map[string][]string{}, ""
	for line := range strings.Lines(testkit.Read(filepath.Join(testkit.Root(), "docs", "troubleshooting.md"))) {
		if found := heading.FindStringSubmatch(line); found != nil {
			section = found[1]
		}
		if row, isRow := strings.CutPrefix(line, "|"); isRow {
			first, _, _ := strings.Cut(row, "|")
			for _, found := range reason.FindAllStringSubmatch(first, -1) {
				reasons[section] = append(reasons[section], found[1])
			}
			slices.Sort(reasons[section])
		}
	}
	return reasons
}

func TestTheIndexHasEveryDocumentedReason(t *testing.T) {
	indexed := map[string][]string{}
	for section, tests := range cures {
		indexed[section] = slices.Sorted(maps.Keys(tests))
	}
	testkit.Equal(t, indexed, documentedReasons())
}

func TestTheIndexNamesTestsThatExist(t *testing.T) {
	for section, tests := range cures {
		for reason, test := range tests {
			directory, name, _ := strings.Cut(test, " ")
			files, err := filepath.Glob(filepath.Join(testkit.Root(), directory, "*_test.go"))
			testkit.Must(t, err)
			if !slices.ContainsFunc(files, func(file string) bool { return strings.Contains(testkit.Read(file), "\nfunc "+name+"(") }) {
				t.Errorf("%s, %s: %s has no test %s", section, reason, directory, name)
			}
		}
	}
}
