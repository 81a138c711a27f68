package amazon

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"belay.dev/belay/internal/action/function"
	"belay.dev/belay/internal/action/function/commands"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/cloud/rds"
	"belay.dev/belay/internal/kube/safeyaml"
)

func withRDSArgs(names ...string) []string {
	return append(names, "credentialsSource", "credentialsSecret", "region")
}

// withDumpArgs adds what the export and the restore share.
func withDumpArgs(names ...string) []string {
	return function.WithPodArgs(withRDSArgs(append(names, "username", "password", "backupArtifactPrefix", "securityGroupID", "dbSubnetGroup", commands.ImageArg)...)...)
}

// rdsArgs are those of all four functions.
type rdsArgs struct {
	CredentialsSource, CredentialsSecret, Region string

	InstanceID, SnapshotID, DBEngine string
	DBSubnetGroup, SkipFinalSnapshot string
	SecurityGroupID, Databases       []string

	Namespace, Image, Username, Password string
	BackupArtifactPrefix, BackupID       string
}

var rdsIdentifier = regexp.MustCompile(`^[a-z][a-z0-9-]*$`)

func parseRDSArgs(raw function.Args) (rdsArgs, error) {
	args, err := function.Decode[rdsArgs](raw)
	if err != nil {
		return args, err
	}
	// AWS stores names in lower case, and a dump lies under the name as it was given.
	args.BackupArtifactPrefix = cmp.Or(args.BackupArtifactPrefix, strings.TrimSpace(args.InstanceID))
	args.InstanceID = strings.ToLower(args.InstanceID)
	for _, text := range []*string{
		&args.InstanceID, &args.SnapshotID, &args.DBEngine, &args.DBSubnetGroup, &args.Region, &args.Username, &args.Password, &args.BackupID,
	} {
		*text = strings.TrimSpace(*text)
	}
	if _, given := raw["instanceID"]; given && !rdsIdentifier.MatchString(args.InstanceID) {
		return args, errs.New(errs.Invalid, "instanceID is %q; give the identifier of an instance or an Aurora cluster, such as shop-db", args.InstanceID)
	}
	if args.Databases, err = yamlList(raw, "databases", args.Databases); err != nil {
		return args, err
	}
	groups, err := yamlList(raw, "securityGroupID", args.SecurityGroupID)
	// The AWS CLI prints several with blanks between them.
	args.SecurityGroupID = function.SplitNames(groups)
	return args, err
}

// yamlList reads a list that came as text, as it does from an output or a ConfigMap.
func yamlList(raw function.Args, name string, decoded []string) ([]string, error) {
	text, isText := raw[name].(string)
	if !isText {
		return decoded, nil
	}
	root, err := new(safeyaml.Budget).Parse([]byte(text))
	items := safeyaml.Items(root)
	if !safeyaml.IsNull(root) && root.Kind != yaml.SequenceNode {
		items = []*yaml.Node{root}
	}
	if err != nil || slices.ContainsFunc(items, func(item *yaml.Node) bool { return item.Kind != yaml.ScalarNode }) {
		return nil, errs.New(errs.Invalid, "%s is %.200q; give a list, such as [a, b]", name, text)
	}
	var list []string
	for _, item := range items {
		if !safeyaml.IsNull(item) {
			list = append(list, item.Value)
		}
	}
	return list, nil
}

func (a rdsArgs) aurora() bool { return rds.Aurora(a.DBEngine) }

func isPostgres(engine string) bool {
	return slices.Contains([]string{"postgresql", "postgres", "aurora-postgresql"}, strings.ToLower(engine))
}

// withNetworkArgs applies the subnet and security group arguments to a database's settings, and gives a cluster a member if it has none.
func (a rdsArgs) withNetworkArgs(settings rds.Settings) rds.Settings {
	settings.SubnetGroup = cmp.Or(a.DBSubnetGroup, settings.SubnetGroup)
	if len(a.SecurityGroupID) > 0 {
		settings.SecurityGroups = a.SecurityGroupID
	}
	if a.aurora() && len(settings.Members) == 0 {
		// Kanister's name and class.
		settings.Members = []rds.Settings{{Name: shortened(settings.Name, "-instance-1"), Class: "db.r5.large"}}
	}
	return settings
}

// shortened makes a name of at most 63 characters, with no two hyphens in a row.
func shortened(name, suffix string) string {
	return strings.TrimRight(name[:min(len(name), 63-len(suffix))], "-") + suffix
}

// yamlOf is a list as Kanister puts it out.
func yamlOf(list []string) string {
	data, _ := yaml.Marshal(list) // strings cannot fail
	return string(data)
}
