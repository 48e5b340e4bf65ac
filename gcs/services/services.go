// Package services answers the calls of Ray's GCS protocol.
//
// A handler checks its request, reads from the store or asks the leader, and
// shapes the reply. A request that makes no sense is answered with a status that
// names the cause; a gRPC error means only that the call should be made again.
package services

import (
	"errors"
	"fmt"
	"iter"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/raysched/raysched/gcs/autoscaling"
	"github.com/raysched/raysched/gcs/leader"
	"github.com/raysched/raysched/proto/autoscalerpb"
	"github.com/raysched/raysched/proto/raypb"
	"github.com/raysched/raysched/proto/syncerpb"
	"github.com/raysched/raysched/proto/wire"
	"github.com/raysched/raysched/scheduler"
)

// Register adds every one of Ray's services, as served by one leader.
func Register(to grpc.ServiceRegistrar, l *leader.Leader) {
	raypb.RegisterInternalKVGcsServiceServer(to, kvService{leader: l})
	raypb.RegisterRuntimeEnvGcsServiceServer(to, runtimeEnvService{leader: l})
	raypb.RegisterInternalPubSubGcsServiceServer(to, pubsubService{leader: l})
	raypb.RegisterNodeInfoGcsServiceServer(to, nodeService{leader: l})
	raypb.RegisterNodeResourceInfoGcsServiceServer(to, usageService{leader: l})
	raypb.RegisterJobInfoGcsServiceServer(to, jobService{leader: l})
	raypb.RegisterWorkerInfoGcsServiceServer(to, workerService{leader: l})
	raypb.RegisterActorInfoGcsServiceServer(to, actorService{leader: l})
	raypb.RegisterPlacementGroupInfoGcsServiceServer(to, groupService{leader: l})
	raypb.RegisterTaskInfoGcsServiceServer(to, taskEventService{leader: l})
	raypb.RegisterNodeManagerServiceServer(to, leaseService{leader: l})
	syncerpb.RegisterRaySyncerServer(to, syncService{leader: l})
	autoscalerpb.RegisterAutoscalerStateServiceServer(to, autoscalerService{leader: l, liaison: autoscaling.NewLiaison()})
}

// outcome splits an error into the status of a reply and that of the call.
func outcome(err error) (*raypb.GcsStatus, error) {
	if _, refused := errors.AsType[*leader.Refusal](err); !refused {
		return nil, err
	}
	if errors.Is(err, scheduler.ErrNameTaken) {
		return wire.Status(wire.AlreadyExists, "%v", err), nil
	}
	return wire.Refusal(err), nil
}

// invalid is the error for a bad request whose reply has no status.
func invalid(cause error) error { return status.Error(codes.InvalidArgument, cause.Error()) }

// checkText refuses a message with text that is not UTF-8. Our decoder lets that
// through, but Ray's would fail on every reply that repeated it.
func checkText(message proto.Message) error {
	if _, err := proto.Marshal(message); err != nil {
		return &leader.Refusal{Cause: fmt.Errorf("the request is malformed: %w", err)}
	}
	return nil
}

// listing is a filtered and limited selection of rows.
type listing[T any] struct {
	items           []T
	total, filtered int64
}

// list selects from rows. pick returns a row's item, or false to filter it out. A
// limit that is not positive is none.
func list[Row, T any](rows iter.Seq[Row], limit int64, pick func(Row) (T, bool)) listing[T] {
	var l listing[T]
	for row := range rows {
		l.total++
		if limit > 0 && int64(len(l.items)) >= limit {
			continue
		}
		if item, wanted := pick(row); wanted {
			l.items = append(l.items, item)
		} else {
			l.filtered++
		}
	}
	return l
}
