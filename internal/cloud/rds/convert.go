package rds

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/rds/types"
)

func resourceOf(noun string, name, status, engine, version *string, tags []types.Tag) Resource {
	resource := Resource{Noun: noun, Name: aws.ToString(name), Status: aws.ToString(status), Engine: aws.ToString(engine), Version: aws.ToString(version)}
	for _, tag := range tags {
		switch aws.ToString(tag.Key) {
		case installationTag:
			resource.Mark.Installation = aws.ToString(tag.Value)
		case phaseTag:
			resource.Mark.Phase = aws.ToString(tag.Value)
		}
	}
	return resource
}

func snapshotOf(s types.DBSnapshot) *Snapshot {
	found := &Snapshot{
		Resource:  resourceOf("snapshot", s.DBSnapshotIdentifier, s.Status, s.Engine, s.EngineVersion, s.TagList),
		GiB:       aws.ToInt32(s.AllocatedStorage),
		Automated: aws.ToString(s.SnapshotType) == "automated",
	}
	found.Fraction = float64(aws.ToInt32(s.PercentProgress)) / 100
	found.Storage = storageOf(s)
	return found
}

// storageOf leaves out the figures that AWS reports but refuses in a request: those of gp2, and the baseline of a small gp3 volume.
func storageOf(s types.DBSnapshot) Storage {
	const baselineIOPS, baselineThroughput = 3000, 125
	storage := Storage{Type: aws.ToString(s.StorageType), IOPS: aws.ToInt32(s.Iops), Throughput: aws.ToInt32(s.StorageThroughput)}
	switch storage.Type {
	case "io1", "io2":
		return Storage{Type: storage.Type, IOPS: storage.IOPS}
	case "gp3":
		if storage.IOPS > baselineIOPS || storage.Throughput > baselineThroughput {
			return storage
		}
		return Storage{Type: storage.Type}
	case "gp2":
		return Storage{Type: storage.Type}
	}
	return Storage{}
}

func passwordOf(secret *types.MasterUserSecret) *ManagedPassword {
	if secret == nil || aws.ToString(secret.SecretArn) == "" {
		return nil
	}
	return &ManagedPassword{SecretARN: *secret.SecretArn, KMSKey: aws.ToString(secret.KmsKeyId)}
}

func clusterSnapshotOf(s types.DBClusterSnapshot) *Snapshot {
	found := &Snapshot{
		Resource:  resourceOf("cluster snapshot", s.DBClusterSnapshotIdentifier, s.Status, s.Engine, s.EngineVersion, s.TagList),
		GiB:       aws.ToInt32(s.AllocatedStorage),
		Automated: aws.ToString(s.SnapshotType) == "automated",
	}
	found.Fraction = float64(aws.ToInt32(s.PercentProgress)) / 100
	return found
}

func instanceOf(i types.DBInstance) *Database {
	found := &Database{
		Resource: resourceOf("instance", i.DBInstanceIdentifier, i.DBInstanceStatus, i.Engine, i.EngineVersion, i.TagList),
		Serial:   aws.ToString(i.DbiResourceId), User: aws.ToString(i.MasterUsername), Protected: aws.ToBool(i.DeletionProtection),
		Settings: Settings{
			Name: aws.ToString(i.DBInstanceIdentifier), Class: aws.ToString(i.DBInstanceClass), SecurityGroups: groupsOf(i.VpcSecurityGroups),
			Public: aws.ToBool(i.PubliclyAccessible), MultiAZ: aws.ToBool(i.MultiAZ), IAMLogin: aws.ToBool(i.IAMDatabaseAuthenticationEnabled),
			MinorUpgrades: i.AutoMinorVersionUpgrade, Logs: i.EnabledCloudwatchLogsExports, Tier: i.PromotionTier,
			CopyTags: aws.ToBool(i.CopyTagsToSnapshot), Tags: userTags(i.TagList),
		},
	}
	found.Fraction = fractionOf(i.PercentProgress)
	found.Password = passwordOf(i.MasterUserSecret)
	if i.Endpoint != nil {
		found.Host, found.Settings.Port = aws.ToString(i.Endpoint.Address), aws.ToInt32(i.Endpoint.Port)
	}
	if i.DBSubnetGroup != nil {
		found.Settings.SubnetGroup = aws.ToString(i.DBSubnetGroup.DBSubnetGroupName)
	}
	for _, group := range i.DBParameterGroups {
		found.Settings.ParameterGroup = customGroup(group.DBParameterGroupName)
	}
	for _, group := range i.OptionGroupMemberships {
		found.Settings.OptionGroup = customGroup(group.OptionGroupName)
	}
	for _, info := range i.StatusInfos {
		found.Reason += aws.ToString(info.Message)
	}
	return found
}

func clusterOf(c types.DBCluster) *Database {
	found := &Database{
		Resource: resourceOf("cluster", c.DBClusterIdentifier, c.Status, c.Engine, c.EngineVersion, c.TagList),
		Serial:   aws.ToString(c.DbClusterResourceId), Host: aws.ToString(c.Endpoint), User: aws.ToString(c.MasterUsername),
		Protected: aws.ToBool(c.DeletionProtection), Global: aws.ToString(c.GlobalClusterIdentifier),
		Settings: Settings{
			Name: aws.ToString(c.DBClusterIdentifier), SubnetGroup: aws.ToString(c.DBSubnetGroup), SecurityGroups: groupsOf(c.VpcSecurityGroups),
			ParameterGroup: customGroup(c.DBClusterParameterGroup), Port: aws.ToInt32(c.Port), IAMLogin: aws.ToBool(c.IAMDatabaseAuthenticationEnabled),
			Logs: c.EnabledCloudwatchLogsExports, StorageType: aws.ToString(c.StorageType),
			CopyTags: aws.ToBool(c.CopyTagsToSnapshot), Tags: userTags(c.TagList),
		},
	}
	found.Fraction = fractionOf(c.PercentProgress)
	found.Password = passwordOf(c.MasterUserSecret)
	if scaling := c.ServerlessV2ScalingConfiguration; scaling != nil {
		found.Settings.Capacity = &Capacity{Least: aws.ToFloat64(scaling.MinCapacity), Most: aws.ToFloat64(scaling.MaxCapacity)}
	}
	for _, info := range c.StatusInfos {
		found.Reason += aws.ToString(info.Message)
	}
	return found
}

// ofMember returns the settings that a cluster's instance has of its own, without those that the cluster decides.
func (s Settings) ofMember() Settings {
	return Settings{
		Name: s.Name, Class: s.Class, ParameterGroup: s.ParameterGroup, Public: s.Public,
		MinorUpgrades: s.MinorUpgrades, Tier: s.Tier, Tags: s.Tags,
	}
}

func fractionOf(percent *string) float64 {
	number, _ := strconv.ParseFloat(strings.TrimSuffix(aws.ToString(percent), "%"), 64) // text that does not parse counts as no progress
	return number / 100
}

func groupsOf(memberships []types.VpcSecurityGroupMembership) []string {
	var ids []string
	for _, membership := range memberships {
		if aws.ToString(membership.Status) != "removing" {
			ids = append(ids, aws.ToString(membership.VpcSecurityGroupId))
		}
	}
	return ids
}

// customGroup returns the name of a parameter or option group, or "" for one of AWS's default groups. AWS itself picks the default
// that fits the version.
func customGroup(group *string) string {
	if name := aws.ToString(group); !strings.HasPrefix(name, "default.") && !strings.HasPrefix(name, "default:") {
		return name
	}
	return ""
}

// userTags returns the tags without Belay's own, and without those that only AWS may set.
func userTags(list []types.Tag) map[string]string {
	tags := map[string]string{}
	for _, tag := range list {
		if key := aws.ToString(tag.Key); key != installationTag && key != phaseTag && !strings.HasPrefix(key, "aws:") && !strings.HasPrefix(key, "rds:") {
			tags[key] = aws.ToString(tag.Value)
		}
	}
	return tags
}

// with returns the mark's tags, followed by the other tags.
func (m Mark) with(others map[string]string) []types.Tag {
	tags := []types.Tag{{Key: aws.String(installationTag), Value: &m.Installation}, {Key: aws.String(phaseTag), Value: &m.Phase}}
	for _, key := range slices.Sorted(maps.Keys(others)) {
		tags = append(tags, types.Tag{Key: &key, Value: aws.String(others[key])})
	}
	return tags
}
