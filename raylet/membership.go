package raylet

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"github.com/raysched/raysched/proto/raypb"
	"github.com/raysched/raysched/proto/wire"
	"github.com/raysched/raysched/resources/id"
)

// pollRetry is the pause after a poll that the GCS refused.
const pollRetry = 100 * time.Millisecond

// join makes the calls with which a stock raylet enters a cluster. A node that
// cannot join ends.
func (n *Node) join(ctx context.Context) error {
	headers, _ := metadata.FromOutgoingContext(n.ctx)
	ctx = metadata.NewOutgoingContext(ctx, headers)
	err := n.register(ctx)
	if err == nil {
		err = n.subscribe(ctx)
	}
	if err != nil {
		err = fmt.Errorf("node %q could not join: %w", n.name, err)
		n.end(err)
		return err
	}
	n.fleet.tasks.Go(n.poll)
	n.fleet.tasks.Go(n.sync)
	return nil
}

func (n *Node) register(ctx context.Context) error {
	nodes := raypb.NewNodeInfoGcsServiceClient(n.gcs)
	anonymous := metadata.NewOutgoingContext(ctx, nil) // stock refuses this call from one who names a cluster
	if _, err := wire.Checked(nodes.GetClusterId(anonymous, &raypb.GetClusterIdRequest{})); err != nil {
		return err
	}
	host := n.address.Addr().String()
	_, err := wire.Checked(nodes.RegisterNode(ctx, &raypb.RegisterNodeRequest{NodeInfo: &raypb.GcsNodeInfo{
		NodeId: []byte(n.id), NodeName: n.name, NodeTypeName: n.kind.Name, InstanceId: n.name, IsHeadNode: n.kind.Head,
		NodeManagerAddress: host, NodeManagerHostname: host, NodeManagerPort: int32(n.address.Port()),
		ResourcesTotal: n.kind.Resources.Units(), Labels: n.labels, StartTimeMs: uint64(time.Now().UnixMilli()),
	}}))
	return err
}

// subscribe asks for a raylet's channels, and then for what was published
// before. It runs again whenever the GCS says that it has restarted.
func (n *Node) subscribe(ctx context.Context) error {
	var about [][]byte // the nodes of interest; none means all
	liveness := subscription(raypb.ChannelType_GCS_NODE_ADDRESS_AND_LIVENESS_CHANNEL)
	if !n.reads {
		liveness.KeyId, about = []byte(n.id), [][]byte{[]byte(n.id)}
	}
	_, err := wire.Checked(raypb.NewInternalPubSubGcsServiceClient(n.gcs).GcsSubscriberCommandBatch(ctx, &raypb.GcsSubscriberCommandBatchRequest{
		SubscriberId: []byte(n.id), SenderId: []byte(n.id),
		Commands: []*raypb.Command{liveness, subscription(raypb.ChannelType_GCS_JOB_CHANNEL), subscription(raypb.ChannelType_GCS_WORKER_DELTA_CHANNEL)},
	}))
	if err != nil {
		return err
	}
	err = n.gcs.Invoke(ctx, raypb.NodeInfoGcsService_GetAllNodeAddressAndLiveness_FullMethodName,
		&raypb.GetAllNodeAddressAndLivenessRequest{NodeIds: about}, each(livenessListField, n.hearOfNode))
	if err != nil {
		return err
	}
	jobs, err := wire.Checked(raypb.NewJobInfoGcsServiceClient(n.gcs).GetAllJobInfo(ctx,
		&raypb.GetAllJobInfoRequest{SkipSubmissionJobInfoField: new(true), SkipIsRunningTasksField: new(true)}))
	for _, job := range jobs.GetJobInfoList() {
		n.hearOfJob(job)
	}
	return err
}

// checkAlive ends a node that was declared dead while it could not hear. A stock
// raylet asks on a timer; this one asks when it has been out of touch.
func (n *Node) checkAlive() {
	reply, err := raypb.NewNodeInfoGcsServiceClient(n.gcs).CheckAlive(n.ctx, &raypb.CheckAliveRequest{NodeIds: [][]byte{[]byte(n.id)}})
	if status.Code(err) == codes.Unauthenticated { // another cluster has the address now
		n.end(err)
	} else if slices.Contains(reply.GetRayletAlive(), false) {
		n.end(ErrDeclaredDead)
	}
}

func subscription(channel raypb.ChannelType) *raypb.Command {
	return &raypb.Command{ChannelType: channel, CommandMessageOneOf: &raypb.Command_SubscribeMessage{SubscribeMessage: &raypb.SubMessage{}}}
}

// poll hears publications for as long as the node lives.
func (n *Node) poll() {
	request := &raypb.GcsSubscriberPollRequest{SubscriberId: []byte(n.id)}
	hear := scanner(func(reply []byte) {
		if publisher := bytesField(reply, pollPublisherField); len(publisher) > 0 && !bytes.Equal(publisher, request.PublisherId) {
			request.PublisherId, request.MaxProcessedSequenceId = bytes.Clone(publisher), 0
		}
		each(pollMessagesField, func(message []byte) {
			request.MaxProcessedSequenceId = n.hear(message, request.MaxProcessedSequenceId)
		})(reply)
	})
	for n.Alive() {
		if n.gcs.Invoke(n.ctx, raypb.InternalPubSubGcsService_GcsSubscriberPoll_FullMethodName, request, hear) != nil {
			pause(n.ctx, pollRetry)
		}
	}
}

// hear acts on a publication, unless it was heard before, and returns the
// highest sequence id so far.
func (n *Node) hear(message []byte, heard int64) int64 {
	var sequence int64
	var inner field
	for f := range fields(message) {
		switch f.number {
		case pubSequenceField:
			sequence = int64(f.varint)
		case pubJobField, pubWorkerField, pubLivenessField:
			inner = f
		}
	}
	if sequence <= heard {
		return heard
	}
	switch inner.number {
	case pubLivenessField:
		n.hearOfNode(inner.bytes)
	case pubWorkerField:
		n.hearOfDeath(id.Worker(bytesField(inner.bytes, deltaWorkerField)))
	case pubJobField:
		if job := new(raypb.JobTableData); job.UnmarshalVT(inner.bytes) == nil {
			n.hearOfJob(job)
		}
	}
	return sequence
}

func (n *Node) hearOfNode(liveness []byte) {
	dead := false
	for f := range fields(liveness) {
		dead = dead || f.number == livenessStateField && f.varint == uint64(raypb.GcsNodeInfo_DEAD)
	}
	if !dead {
		return
	}
	node := id.Node(bytesField(liveness, livenessNodeField))
	if node == n.id {
		n.end(ErrDeclaredDead)
		return
	}
	n.mu.Lock()
	defer n.settle()
	n.books.EndOwnersOn(node)
}

func (n *Node) hearOfJob(job *raypb.JobTableData) {
	if job.IsDead {
		n.mu.Lock()
		defer n.settle()
		n.books.EndJob(id.Job(job.JobId))
	}
}
