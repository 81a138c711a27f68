package rds

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	sdk "github.com/aws/aws-sdk-go-v2/service/rds"
	"github.com/aws/aws-sdk-go-v2/service/rds/types"
)

// Query names the resources to read. Any name may be empty.
type Query struct {
	Aurora                          bool
	Snapshot, Database, SubnetGroup string
}

// View is the answer to a Query. A nil field means that AWS has said that the resource does not exist.
type View struct {
	Snapshot      *Snapshot
	Database      *Database
	NoSubnetGroup bool
}

func (c Client) describe(ctx context.Context, query Query) (view View, err error) {
	snapshot, database := c.instanceSnapshot, c.instance
	if query.Aurora {
		snapshot, database = c.clusterSnapshot, c.cluster
	}
	if query.Snapshot != "" {
		if view.Snapshot, err = snapshot(ctx, query.Snapshot); err != nil {
			return View{}, err
		}
	}
	if query.SubnetGroup != "" {
		if view.NoSubnetGroup, err = c.lacksSubnetGroup(ctx, query.SubnetGroup); err != nil {
			return View{}, err
		}
	}
	if query.Database != "" {
		view.Database, err = database(ctx, query.Database)
	}
	return view, err
}

// lacksSubnetGroup reports whether AWS says that the subnet group does not exist. It reports false if the keys may not ask, since keys
// made for Kanister did not need that permission.
func (c Client) lacksSubnetGroup(ctx context.Context, name string) (bool, error) {
	_, err := c.api.DescribeDBSubnetGroups(ctx, &sdk.DescribeDBSubnetGroupsInput{DBSubnetGroupName: &name})
	if errors.As(err, new(*types.DBSubnetGroupNotFoundFault)) {
		return true, nil
	}
	if statusOf(err) == http.StatusForbidden {
		return false, nil
	}
	return false, err
}

// shared returns true for an ARN, which is how another account's snapshot is named, and otherwise nil.
func shared(snapshot string) *bool { return optional(strings.HasPrefix(snapshot, "arn:")) }

func (c Client) instanceSnapshot(ctx context.Context, name string) (*Snapshot, error) {
	out, err := c.api.DescribeDBSnapshots(ctx, &sdk.DescribeDBSnapshotsInput{DBSnapshotIdentifier: &name, IncludeShared: shared(name)})
	if err != nil || len(out.DBSnapshots) == 0 {
		return nil, ignore[*types.DBSnapshotNotFoundFault](err)
	}
	found := snapshotOf(out.DBSnapshots[0])
	c.addFailureReason(ctx, &found.Resource, types.SourceTypeDbSnapshot)
	return found, nil
}

func (c Client) clusterSnapshot(ctx context.Context, name string) (*Snapshot, error) {
	out, err := c.api.DescribeDBClusterSnapshots(ctx, &sdk.DescribeDBClusterSnapshotsInput{DBClusterSnapshotIdentifier: &name, IncludeShared: shared(name)})
	if err != nil || len(out.DBClusterSnapshots) == 0 {
		return nil, ignore[*types.DBClusterSnapshotNotFoundFault](err)
	}
	found := clusterSnapshotOf(out.DBClusterSnapshots[0])
	c.addFailureReason(ctx, &found.Resource, types.SourceTypeDbClusterSnapshot)
	return found, nil
}

func (c Client) instance(ctx context.Context, name string) (*Database, error) {
	out, err := c.api.DescribeDBInstances(ctx, &sdk.DescribeDBInstancesInput{DBInstanceIdentifier: &name})
	if err != nil || len(out.DBInstances) == 0 {
		return nil, ignore[*types.DBInstanceNotFoundFault](err)
	}
	found := instanceOf(out.DBInstances[0])
	c.addFailureReason(ctx, &found.Resource, types.SourceTypeDbInstance)
	return found, nil
}

func (c Client) cluster(ctx context.Context, name string) (*Database, error) {
	out, err := c.api.DescribeDBClusters(ctx, &sdk.DescribeDBClustersInput{DBClusterIdentifier: &name})
	if err != nil || len(out.DBClusters) == 0 {
		return nil, ignore[*types.DBClusterNotFoundFault](err)
	}
	found := clusterOf(out.DBClusters[0])
	c.addFailureReason(ctx, &found.Resource, types.SourceTypeDbCluster)
	for _, listed := range out.DBClusters[0].DBClusterMembers {
		member, err := c.instance(ctx, aws.ToString(listed.DBInstanceIdentifier))
		if err != nil {
			return nil, err
		}
		if member == nil {
			continue
		}
		at := len(found.Members)
		if aws.ToBool(listed.IsClusterWriter) {
			at = 0
		}
		found.Members = slices.Insert(found.Members, at, *member)
		found.Settings.Members = slices.Insert(found.Settings.Members, at, member.Settings.ofMember())
	}
	return found, nil
}

// addFailureReason sets the Reason of a failed resource from its latest RDS event, where AWS gives most of its reasons. If the events
// cannot be read, the Reason stays empty.
func (c Client) addFailureReason(ctx context.Context, resource *Resource, kind types.SourceType) {
	if !resource.Failed() || resource.Reason != "" {
		return
	}
	const minutes = 24 * 60
	out, err := c.api.DescribeEvents(ctx, &sdk.DescribeEventsInput{SourceIdentifier: &resource.Name, SourceType: kind, Duration: aws.Int32(minutes)})
	if err == nil && len(out.Events) > 0 {
		latest := slices.MaxFunc(out.Events, func(a, b types.Event) int { return aws.ToTime(a.Date).Compare(aws.ToTime(b.Date)) })
		resource.Reason = aws.ToString(latest.Message)
	}
}
