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

// Query names what to look at. Any name may be empty.
type Query struct {
	Aurora                          bool
	Snapshot, Database, SubnetGroup string
}

// View answers a Query. Nil means that AWS has said that there is no such thing.
type View struct {
	Snapshot      *Snapshot
	Database      *Database
	NoSubnetGroup bool
}

func (c Client) look(ctx context.Context, query Query) (view View, err error) {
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

// lacksSubnetGroup gives keys that may not ask the benefit of the doubt, since Kanister's had no need to.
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

// shared is set for an ARN, which is how another account's snapshot is named.
func shared(snapshot string) *bool { return optional(strings.HasPrefix(snapshot, "arn:")) }

func (c Client) instanceSnapshot(ctx context.Context, name string) (*Snapshot, error) {
	out, err := c.api.DescribeDBSnapshots(ctx, &sdk.DescribeDBSnapshotsInput{DBSnapshotIdentifier: &name, IncludeShared: shared(name)})
	if err != nil || len(out.DBSnapshots) == 0 {
		return nil, unless[*types.DBSnapshotNotFoundFault](err)
	}
	found := snapshotOf(out.DBSnapshots[0])
	c.explain(ctx, &found.Resource, types.SourceTypeDbSnapshot)
	return found, nil
}

func (c Client) clusterSnapshot(ctx context.Context, name string) (*Snapshot, error) {
	out, err := c.api.DescribeDBClusterSnapshots(ctx, &sdk.DescribeDBClusterSnapshotsInput{DBClusterSnapshotIdentifier: &name, IncludeShared: shared(name)})
	if err != nil || len(out.DBClusterSnapshots) == 0 {
		return nil, unless[*types.DBClusterSnapshotNotFoundFault](err)
	}
	found := clusterSnapshotOf(out.DBClusterSnapshots[0])
	c.explain(ctx, &found.Resource, types.SourceTypeDbClusterSnapshot)
	return found, nil
}

func (c Client) instance(ctx context.Context, name string) (*Database, error) {
	out, err := c.api.DescribeDBInstances(ctx, &sdk.DescribeDBInstancesInput{DBInstanceIdentifier: &name})
	if err != nil || len(out.DBInstances) == 0 {
		return nil, unless[*types.DBInstanceNotFoundFault](err)
	}
	found := instanceOf(out.DBInstances[0])
	c.explain(ctx, &found.Resource, types.SourceTypeDbInstance)
	return found, nil
}

func (c Client) cluster(ctx context.Context, name string) (*Database, error) {
	out, err := c.api.DescribeDBClusters(ctx, &sdk.DescribeDBClustersInput{DBClusterIdentifier: &name})
	if err != nil || len(out.DBClusters) == 0 {
		return nil, unless[*types.DBClusterNotFoundFault](err)
	}
	found := clusterOf(out.DBClusters[0])
	c.explain(ctx, &found.Resource, types.SourceTypeDbCluster)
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

// explain looks among the events, which is where AWS gives most of its reasons. A failure stands without one.
func (c Client) explain(ctx context.Context, resource *Resource, kind types.SourceType) {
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
