package mysql

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"
)

// recordedSettings decide whether a dump loads, and how. A drill's server gets them. Each flavor has only some.
var recordedSettings = []string{
	"binlog_format", "character_set_server", "collation_server", "explicit_defaults_for_timestamp", "innodb_default_row_format",
	"innodb_file_per_table", forcePrimaryKey, "innodb_page_size", "innodb_strict_mode", "log_bin", trustCreators,
	"lower_case_table_names", packetLimit, "max_heap_table_size", "partial_revokes", "secure_timestamp",
	"sql_generate_invisible_primary_key", "sql_mode", "sql_require_primary_key",
}

const (
	forcePrimaryKey = "innodb_force_primary_key"
	trustCreators   = "log_bin_trust_function_creators"
	packetLimit     = "max_allowed_packet"
	// packetMargin is room for what the client and a restore add to a statement.
	packetMargin = 16 << 10

	// These two are not server variables. The first lists the libraries of the plugins that tables or accounts may need.
	pluginsSetting        = "plugins"
	nativePasswordSetting = "mysql_native_password"
)

func (s *server) settings(ctx context.Context) (map[string]string, error) {
	rows, err := s.query(ctx, "SHOW GLOBAL VARIABLES WHERE variable_name IN ('"+strings.Join(recordedSettings, "', '")+"')")
	if err != nil {
		return nil, err
	}
	settings := map[string]string{}
	for _, row := range rows {
		settings[row[0]] = row[1]
	}
	plugins, err := s.query(ctx, `SELECT plugin_name, plugin_library FROM information_schema.plugins
		WHERE plugin_status = 'ACTIVE' AND plugin_type IN ('STORAGE ENGINE', 'AUTHENTICATION', 'FTPARSER', 'DATA TYPE')`)
	var libraries []string
	for _, plugin := range plugins {
		if plugin[1] != "" {
			libraries = append(libraries, plugin[1])
		} else if plugin[0] == nativePasswordSetting && s.flavor == mySQL {
			settings[nativePasswordSetting] = "ON"
		}
	}
	slices.Sort(libraries)
	if len(libraries) > 0 {
		settings[pluginsSetting] = strings.Join(slices.Compact(libraries), " ")
	}
	return settings, err
}

// leniencies are session settings that let a restore recreate tables which the server's rules have since come to forbid.
// They also keep the server from adding anything to a table's definition.
var leniencies = []string{
	"innodb_strict_mode = 0", "check_constraint_checks = 0", "sql_require_primary_key = 0", "restrict_fk_on_non_standard_key = 0",
	"sql_generate_invisible_primary_key = 0", "explicit_defaults_for_timestamp = 1", "system_versioning_alter_history = KEEP",
}

// lenientSession returns a SET statement with the prelude and those of the leniencies that the server knows and the account may set.
func (s *server) lenientSession(ctx context.Context, source map[string]string) (string, error) {
	conn, err := s.session(ctx)
	if err != nil {
		return "", err
	}
	defer conn.Close()
	wanted := slices.Clone(leniencies)
	if size := source["max_heap_table_size"]; digits.MatchString(size) {
		wanted = append(wanted, "max_heap_table_size = GREATEST(@@max_heap_table_size, "+size+")")
	}
	statement := prelude
	for _, setting := range wanted {
		if err := conn.exec(ctx, "SET "+setting); err == nil {
			statement += ", " + setting
		} else if !refused(err) {
			return "", err
		}
	}
	return statement, nil
}

var digits = regexp.MustCompile(`^\d+$`)

// undoName matches an empty database that notes the former value of a global variable, for the restore after one that was killed.
var undoName = regexp.MustCompile(`^belay_undo_(` + forcePrimaryKey + "|" + trustCreators + "|" + packetLimit + `)_(\d+)$`)

// overrides are the global variables that a restore has changed.
type overrides struct {
	mu    sync.Mutex
	notes []string
}

// override sets a global variable to a number until the server is closed.
func (s *server) override(ctx context.Context, variable, value string) error {
	s.overrides.mu.Lock()
	defer s.overrides.mu.Unlock()
	former, err := s.value(ctx, "SELECT CAST(@@global."+variable+" AS UNSIGNED)")
	if err != nil || former == value {
		return err
	}
	// The first statement changes nothing, and fails if the account may not.
	note := "belay_undo_" + variable + "_" + former
	if err := s.exec(ctx, fmt.Sprintf("SET GLOBAL %s = %s", variable, former), "CREATE DATABASE IF NOT EXISTS "+note); err != nil {
		return err
	}
	s.overrides.notes = append(s.overrides.notes, note)
	s.run.Logf("Setting %s to %s until the restore ends.", variable, value)
	return s.exec(ctx, fmt.Sprintf("SET GLOBAL %s = %s", variable, value))
}

func (s *server) undoOverrides(ctx context.Context) {
	for _, note := range s.overrides.notes {
		match := undoName.FindStringSubmatch(note)
		undo := fmt.Sprintf("SET GLOBAL %s = %s", match[1], match[2])
		if err := s.exec(ctx, undo, "DROP DATABASE IF EXISTS "+note); err != nil {
			s.run.Warnf("cannot put a setting back (%v); run %s, and DROP DATABASE %s", err, undo, note)
		}
	}
	s.overrides.notes = nil
}

// undoLeftOverrides puts back what a killed restore has changed.
func (s *server) undoLeftOverrides(ctx context.Context) error {
	names, err := s.databases(ctx)
	s.overrides.notes = slices.DeleteFunc(names, func(name string) bool { return !undoName.MatchString(name) })
	s.undoOverrides(ctx)
	return err
}
