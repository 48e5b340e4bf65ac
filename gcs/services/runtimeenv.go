package services

import (
	"context"
	"fmt"
	"time"

	"github.com/raysched/raysched/gcs/leader"
	"github.com/raysched/raysched/proto/raypb"
	"github.com/raysched/raysched/proto/wire"
)

type runtimeEnvService struct {
	raypb.UnimplementedRuntimeEnvGcsServiceServer
	leader *leader.Leader
}

func (s runtimeEnvService) PinRuntimeEnvURI(ctx context.Context, r *raypb.PinRuntimeEnvURIRequest) (*raypb.PinRuntimeEnvURIReply, error) {
	if r.ExpirationS < 0 {
		return &raypb.PinRuntimeEnvURIReply{Status: wire.Refusal(fmt.Errorf("a package cannot be pinned for %d seconds", r.ExpirationS))}, nil
	}
	if err := checkKey(len(r.Uri)); err != nil {
		return &raypb.PinRuntimeEnvURIReply{Status: wire.Refusal(err)}, nil
	}
	return &raypb.PinRuntimeEnvURIReply{}, s.leader.PinPackage(ctx, r.Uri, time.Duration(r.ExpirationS)*time.Second)
}
