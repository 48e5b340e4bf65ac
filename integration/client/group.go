package client

import (
	"context"
	"errors"
	"fmt"

	"github.com/raysched/raysched/proto/raypb"
	"github.com/raysched/raysched/proto/wire"
	"github.com/raysched/raysched/resources"
	"github.com/raysched/raysched/resources/id"
)

// ErrNotFound is wrapped by errors about a group, an actor or a key that the GCS
// does not know.
var ErrNotFound = errors.New("not found")

// GroupOptions are a group's name and lifetime.
type GroupOptions struct {
	Name     string
	Detached bool
}

// Group is a handle to a placement group.
type Group struct {
	client *Client
	id     id.Group
}

// CreateGroup submits a placement group, and returns before it is placed.
func (j *Job) CreateGroup(ctx context.Context, request resources.GroupRequest, options GroupOptions) (*Group, error) {
	g := j.client.Group(id.Group(newID(id.GroupSize, j.id)))
	spec := wire.Group(g.id, request)
	spec.Name, spec.IsDetached, spec.CreatorJobId = options.Name, options.Detached, []byte(j.id)
	spec.CreatorActorDead = true // no actor's life keeps a driver's group
	if _, err := wire.Checked(j.client.groups.CreatePlacementGroup(ctx, &raypb.CreatePlacementGroupRequest{PlacementGroupSpec: spec})); err != nil {
		return nil, err
	}
	return g, nil
}

// Group returns a handle to a group that any job created.
func (c *Client) Group(group id.Group) *Group { return &Group{c, group} }

// NamedGroup finds a group in the job's namespace.
func (j *Job) NamedGroup(ctx context.Context, name string) (*Group, error) {
	reply, err := wire.Checked(j.client.groups.GetNamedPlacementGroup(ctx, &raypb.GetNamedPlacementGroupRequest{Name: name, RayNamespace: j.namespace}))
	if err = found(reply.GetPlacementGroupTableData() != nil, err); err != nil {
		return nil, fmt.Errorf("group %q: %w", name, err)
	}
	return j.client.Group(id.Group(reply.PlacementGroupTableData.PlacementGroupId)), nil
}

// found turns both of Ray's ways of not knowing a thing into [ErrNotFound].
func found(hasData bool, err error) error {
	if refusal, ok := errors.AsType[*wire.Error](err); ok && refusal.Code == wire.NotFound || err == nil && !hasData {
		return ErrNotFound
	}
	return err
}

// ID returns the group's id, which work names in [resources.Request].Group.
func (g *Group) ID() id.Group { return g.id }

// Wait returns once every bundle is committed, or the group is removed.
func (g *Group) Wait(ctx context.Context) error {
	_, err := wire.Checked(g.client.groups.WaitPlacementGroupUntilReady(ctx, &raypb.WaitPlacementGroupUntilReadyRequest{PlacementGroupId: []byte(g.id)}))
	return err
}

// Info returns the group's record.
func (g *Group) Info(ctx context.Context) (*raypb.PlacementGroupTableData, error) {
	reply, err := wire.Checked(g.client.groups.GetPlacementGroup(ctx, &raypb.GetPlacementGroupRequest{PlacementGroupId: []byte(g.id)}))
	if err = found(reply.GetPlacementGroupTableData() != nil, err); err != nil {
		return nil, fmt.Errorf("group %s: %w", g.id, err)
	}
	return reply.PlacementGroupTableData, nil
}

// Nodes returns where each bundle is; the id is empty for one that is not placed.
func (g *Group) Nodes(ctx context.Context) ([]id.Node, error) {
	info, err := g.Info(ctx)
	if err != nil {
		return nil, err
	}
	nodes := make([]id.Node, len(info.Bundles))
	for i, bundle := range info.Bundles {
		if nodes[i], err = id.Optional[id.Node](bundle.NodeId); err != nil {
			return nil, fmt.Errorf("bundle %d of group %s: %w", i, g.id, err)
		}
	}
	return nodes, nil
}

// Remove ends the group and the work in it.
func (g *Group) Remove(ctx context.Context) error {
	_, err := wire.Checked(g.client.groups.RemovePlacementGroup(ctx, &raypb.RemovePlacementGroupRequest{PlacementGroupId: []byte(g.id)}))
	return err
}
