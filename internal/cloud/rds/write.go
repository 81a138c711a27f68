package rds

import (
	"context"

	"github.com/aws/aws-sdk-go-v2/aws"
	sdk "github.com/aws/aws-sdk-go-v2/service/rds"
	"github.com/aws/aws-sdk-go-v2/service/rds/types"
)

// Write is one change in RDS. It is safe to repeat, because it either sets a state or uses a name that AWS refuses once it is taken.
type Write struct {
	// What is the purpose of the change, as in "delete the snapshot monday".
	What string
	send func(context.Context, *sdk.Client) error
}

// CreateSnapshot takes a snapshot of an instance or a cluster.
func CreateSnapshot(source *Database, name string, mark Mark) Write {
	tags := mark.with(nil)
	if source.Settings.CopyTags {
		tags = mark.with(source.Settings.Tags) // AWS does not copy the source's tags if the request has tags of its own
	}
	return Write{"create the snapshot " + name, func(ctx context.Context, api *sdk.Client) (err error) {
		if Aurora(source.Engine) {
			_, err = api.CreateDBClusterSnapshot(ctx, &sdk.CreateDBClusterSnapshotInput{
				DBClusterIdentifier: &source.Name, DBClusterSnapshotIdentifier: &name, Tags: tags,
			})
		} else {
			_, err = api.CreateDBSnapshot(ctx, &sdk.CreateDBSnapshotInput{DBInstanceIdentifier: &source.Name, DBSnapshotIdentifier: &name, Tags: tags})
		}
		return err
	}}
}

// DeleteSnapshot deletes a snapshot. It succeeds if the snapshot is gone already.
func DeleteSnapshot(snapshot *Snapshot) Write {
	return Write{"delete " + snapshot.String(), func(ctx context.Context, api *sdk.Client) error {
		if Aurora(snapshot.Engine) {
			_, err := api.DeleteDBClusterSnapshot(ctx, &sdk.DeleteDBClusterSnapshotInput{DBClusterSnapshotIdentifier: &snapshot.Name})
			return ignore[*types.DBClusterSnapshotNotFoundFault](err)
		}
		_, err := api.DeleteDBSnapshot(ctx, &sdk.DeleteDBSnapshotInput{DBSnapshotIdentifier: &snapshot.Name})
		return ignore[*types.DBSnapshotNotFoundFault](err)
	}}
}

// Restore creates an instance, or a cluster with no members yet.
func Restore(from *Snapshot, s Settings, mark Mark) Write {
	return Write{"restore " + from.String() + " as " + s.Name, func(ctx context.Context, api *sdk.Client) error {
		if Aurora(from.Engine) {
			return restoreCluster(ctx, api, from, s, mark)
		}
		_, err := api.RestoreDBInstanceFromDBSnapshot(ctx, &sdk.RestoreDBInstanceFromDBSnapshotInput{
			DBInstanceIdentifier: &s.Name, DBSnapshotIdentifier: &from.Name, DBInstanceClass: optional(s.Class),
			DBSubnetGroupName: optional(s.SubnetGroup), VpcSecurityGroupIds: s.SecurityGroups, Port: optional(s.Port), PubliclyAccessible: &s.Public,
			DBParameterGroupName: optional(s.ParameterGroup), OptionGroupName: optional(s.OptionGroup), MultiAZ: &s.MultiAZ,
			EnableIAMDatabaseAuthentication: optional(s.IAMLogin), AutoMinorVersionUpgrade: s.MinorUpgrades, EnableCloudwatchLogsExports: s.Logs,
			StorageType: optional(from.Storage.Type), Iops: optional(from.Storage.IOPS), StorageThroughput: optional(from.Storage.Throughput),
			DeletionProtection: aws.Bool(false), CopyTagsToSnapshot: &s.CopyTags, Tags: mark.with(s.Tags),
		})
		return err
	}}
}

func restoreCluster(ctx context.Context, api *sdk.Client, from *Snapshot, s Settings, mark Mark) error {
	input := &sdk.RestoreDBClusterFromSnapshotInput{
		DBClusterIdentifier: &s.Name, SnapshotIdentifier: &from.Name, Engine: &from.Engine, EngineVersion: optional(from.Version),
		DBSubnetGroupName: optional(s.SubnetGroup), VpcSecurityGroupIds: s.SecurityGroups, Port: optional(s.Port),
		DBClusterParameterGroupName: optional(s.ParameterGroup), StorageType: optional(s.StorageType),
		EnableIAMDatabaseAuthentication: optional(s.IAMLogin), EnableCloudwatchLogsExports: s.Logs,
		DeletionProtection: aws.Bool(false), CopyTagsToSnapshot: &s.CopyTags, Tags: mark.with(s.Tags),
	}
	if s.Capacity != nil {
		input.ServerlessV2ScalingConfiguration = &types.ServerlessV2ScalingConfiguration{MinCapacity: &s.Capacity.Least, MaxCapacity: &s.Capacity.Most}
	}
	_, err := api.RestoreDBClusterFromSnapshot(ctx, input)
	return err
}

// AddMember creates an instance in a cluster. The first becomes its writer.
func AddMember(cluster *Database, s Settings, mark Mark) Write {
	return Write{"create the instance " + s.Name, func(ctx context.Context, api *sdk.Client) error {
		_, err := api.CreateDBInstance(ctx, &sdk.CreateDBInstanceInput{
			DBClusterIdentifier: &cluster.Name, Engine: &cluster.Engine, DBInstanceIdentifier: &s.Name, DBInstanceClass: &s.Class,
			DBParameterGroupName: optional(s.ParameterGroup), PubliclyAccessible: &s.Public, AutoMinorVersionUpgrade: s.MinorUpgrades,
			PromotionTier: s.Tier, Tags: mark.with(s.Tags),
		})
		return err
	}}
}

// ManagePassword has RDS set a new master password and keep it in a new secret. A restore can ask for that only with Oracle.
func ManagePassword(d *Database, kmsKey string) Write {
	return Write{"manage the master password of " + d.String(), func(ctx context.Context, api *sdk.Client) (err error) {
		yes := aws.Bool(true)
		if Aurora(d.Engine) {
			_, err = api.ModifyDBCluster(ctx, &sdk.ModifyDBClusterInput{
				DBClusterIdentifier: &d.Name, ManageMasterUserPassword: yes, MasterUserSecretKmsKeyId: optional(kmsKey), ApplyImmediately: yes,
			})
		} else {
			_, err = api.ModifyDBInstance(ctx, &sdk.ModifyDBInstanceInput{
				DBInstanceIdentifier: &d.Name, ManageMasterUserPassword: yes, MasterUserSecretKmsKeyId: optional(kmsKey), ApplyImmediately: yes,
			})
		}
		return err
	}}
}

// Keep says what outlasts a database.
type Keep struct {
	// FinalSnapshot, if set, names a snapshot to take before the deletion.
	FinalSnapshot string
	// Backups keeps the automated backups, which may include the snapshot that is to be restored.
	Backups bool
}

// Delete returns the next step in deleting a database: first a cluster's readers, then its writer, and then the cluster or instance
// itself.
func Delete(d *Database, keep Keep) Write {
	for i := len(d.Members) - 1; i >= 0; i-- {
		if member := d.Members[i]; !member.Deleting() {
			return deleteInstance(sdk.DeleteDBInstanceInput{DBInstanceIdentifier: &member.Name, SkipFinalSnapshot: aws.Bool(true)})
		}
	}
	final := optional(keep.FinalSnapshot)
	skip := aws.Bool(keep.FinalSnapshot == "")
	drop := aws.Bool(!keep.Backups)
	if !Aurora(d.Engine) {
		return deleteInstance(sdk.DeleteDBInstanceInput{
			DBInstanceIdentifier: &d.Name, FinalDBSnapshotIdentifier: final, SkipFinalSnapshot: skip, DeleteAutomatedBackups: drop,
		})
	}
	return Write{"delete " + d.String(), func(ctx context.Context, api *sdk.Client) error {
		_, err := api.DeleteDBCluster(ctx, &sdk.DeleteDBClusterInput{
			DBClusterIdentifier: &d.Name, FinalDBSnapshotIdentifier: final, SkipFinalSnapshot: skip, DeleteAutomatedBackups: drop,
		})
		return ignore[*types.DBClusterNotFoundFault](err)
	}}
}

func deleteInstance(input sdk.DeleteDBInstanceInput) Write {
	return Write{"delete the instance " + *input.DBInstanceIdentifier, func(ctx context.Context, api *sdk.Client) error {
		_, err := api.DeleteDBInstance(ctx, &input)
		return ignore[*types.DBInstanceNotFoundFault](err)
	}}
}
