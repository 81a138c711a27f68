package mysql

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"belay.dev/belay/internal/agent/database"
)

func (s *server) Replica() bool { return s.readOnly || len(s.channels) > 0 }

// readRole finds out whether the server is a replica. It also asks for the replication status, since replicas are often writable.
// Servers know one spelling or several, and not every user may ask.
func (s *server) readRole(ctx context.Context) error {
	readOnly, err := s.value(ctx, "SELECT @@read_only")
	if err != nil {
		return err
	}
	s.readOnly = readOnly != "0" && readOnly != "OFF"
	for _, query := range []string{"SHOW ALL SLAVES STATUS", "SHOW REPLICA STATUS", "SHOW SLAVE STATUS"} {
		names, rows, err := s.queryNamed(ctx, query)
		if refused(err) {
			s.channelsHidden = s.channelsHidden || denied(err)
			continue
		}
		s.channelsHidden = false
		for _, row := range rows {
			channel := map[string]string{}
			for i, name := range names {
				channel[name] = row[i]
			}
			s.channels = append(s.channels, channel)
		}
		return err
	}
	return nil
}

// reportHiddenChannels says that the server may have filters which the account cannot see. A read-only server is most likely a replica.
func (s *server) reportHiddenChannels() {
	right := map[flavor]string{mySQL: "REPLICATION CLIENT", mariaDB: "SLAVE MONITOR"}[s.flavor]
	cure := fmt.Sprintf("run GRANT %s ON *.* TO %s", right, s.account)
	if s.readOnly {
		s.run.Missingf("the server is read-only, and %s may not see whether it is a replica that filters out rows; back up the primary, or %s", s.account, cure)
		return
	}
	s.run.Warnf("%s may not see whether the server is a replica that filters out rows; %s", s.account, cure)
}

// harmfulFilters returns the filters of a replication channel that keep out something that the backup should hold.
func harmfulFilters(channel map[string]string, options database.Options) (harmful []string) {
	outOfScope := func(name string) bool {
		path := strings.SplitN(name, ".", 2)
		otherDatabase := options.Database != "" && !(grant{database: path[0]}).covers(options.Database)
		return isSystem(path[0]) || otherDatabase || options.Excludes(path...)
	}
	for _, filter := range slices.Sorted(maps.Keys(channel)) {
		names := strings.Split(channel[filter], ",")
		switch {
		case channel[filter] == "":
			continue
		case filter == "Replicate_Do_DB" && slices.Contains(names, options.Database):
			continue
		case filter == "Replicate_Wild_Do_Table" && slices.Contains(names, options.Database+".%"):
			continue
		case filter == "Replicate_Do_DB", filter == "Replicate_Do_Table", filter == "Replicate_Wild_Do_Table":
		case filter == "Replicate_Ignore_DB", filter == "Replicate_Ignore_Table", filter == "Replicate_Wild_Ignore_Table":
			if len(slices.DeleteFunc(names, outOfScope)) == 0 {
				continue
			}
		default:
			continue
		}
		harmful = append(harmful, fmt.Sprintf("%s is %s", filter, channel[filter]))
	}
	return harmful
}
