package services

import (
	"context"

	"github.com/raysched/raysched/gcs/leader"
	"github.com/raysched/raysched/proto/raypb"
)

type runtimeEnvService struct {
	raypb.UnimplementedRuntimeEnvGcsServiceServer
	leader *leader.Leader
}

// PinRuntimeEnvURI has nothing to do, as packages are never collected.
func (runtimeEnvService) PinRuntimeEnvURI(context.Context, *raypb.PinRuntimeEnvURIRequest) (*raypb.PinRuntimeEnvURIReply, error) {
	return &raypb.PinRuntimeEnvURIReply{}, nil
}
