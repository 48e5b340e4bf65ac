package integration_test

import (
	"testing"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/reflection/grpc_reflection_v1"
	"google.golang.org/grpc/status"

	"github.com/raysched/raysched/integration"
)

func TestTheDaemonHasHealthAndReflection(t *testing.T) {
	t.Parallel()
	c := integration.Start(t)
	health := grpc_health_v1.NewHealthClient(c.Client.Conn())
	if reply, err := health.Check(c.Context(), &grpc_health_v1.HealthCheckRequest{}); reply.GetStatus() != grpc_health_v1.HealthCheckResponse_SERVING {
		t.Errorf("the health is %v, %v", reply, err)
	}
	if _, err := health.Check(c.Context(), &grpc_health_v1.HealthCheckRequest{Service: "a node's id"}); status.Code(err) != codes.NotFound {
		t.Errorf("the daemon answered for a raylet: %v", err)
	}

	stream, err := grpc_reflection_v1.NewServerReflectionClient(c.Client.Conn()).ServerReflectionInfo(c.Context())
	if err != nil {
		t.Fatal(err)
	}
	ask := func(request *grpc_reflection_v1.ServerReflectionRequest) *grpc_reflection_v1.ServerReflectionResponse {
		_ = stream.Send(request) // Recv has the cause
		reply, err := stream.Recv()
		if err != nil || reply.GetErrorResponse() != nil {
			t.Fatalf("%v: %v, %v", request, reply, err)
		}
		return reply
	}
	listed := ask(&grpc_reflection_v1.ServerReflectionRequest{MessageRequest: &grpc_reflection_v1.ServerReflectionRequest_ListServices{}})
	described := map[string]bool{}
	for _, service := range listed.GetListServicesResponse().GetService() {
		ask(&grpc_reflection_v1.ServerReflectionRequest{
			MessageRequest: &grpc_reflection_v1.ServerReflectionRequest_FileContainingSymbol{FileContainingSymbol: service.Name},
		})
		described[service.Name] = true
	}
	if !described["raysched.api.Scheduler"] || !described["ray.rpc.NodeInfoGcsService"] {
		t.Errorf("the services are %v", described)
	}
}
