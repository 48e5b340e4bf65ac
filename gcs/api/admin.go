package api

import (
	"bufio"
	"context"
	"errors"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/raysched/raysched/gcs/leader"
	"github.com/raysched/raysched/gcs/replica"
	"github.com/raysched/raysched/proto/apipb"
)

const backupChunk = 1 << 20

type adminService struct {
	apipb.UnimplementedAdminServer
	leader *leader.Leader
}

func (s adminService) AddMember(ctx context.Context, r *apipb.MemberRequest) (*apipb.MemberReply, error) {
	return memberReply(ctx, s.leader.Journal.Replica().AddMember(ctx, r.Address))
}

func (s adminService) RemoveMember(ctx context.Context, r *apipb.MemberRequest) (*apipb.MemberReply, error) {
	return memberReply(ctx, s.leader.Journal.Replica().RemoveMember(ctx, r.Address))
}

func (s adminService) HandOver(ctx context.Context, r *apipb.MemberRequest) (*apipb.MemberReply, error) {
	return memberReply(ctx, s.leader.Journal.Replica().HandOver(ctx, r.Address))
}

func memberReply(ctx context.Context, err error) (*apipb.MemberReply, error) {
	if err != nil && ctx.Err() == nil && !errors.Is(err, replica.ErrDeposed) {
		err = status.Error(codes.FailedPrecondition, err.Error())
	}
	return &apipb.MemberReply{}, err
}

func (s adminService) Backup(_ *apipb.BackupRequest, stream apipb.Admin_BackupServer) error {
	chunks := bufio.NewWriterSize(chunkWriter{stream}, backupChunk)
	if err := s.leader.Journal.Backup(stream.Context(), chunks); err != nil {
		return err
	}
	return chunks.Flush()
}

type chunkWriter struct{ stream apipb.Admin_BackupServer }

func (w chunkWriter) Write(data []byte) (int, error) {
	return len(data), w.stream.Send(&apipb.BackupChunk{Data: data})
}
