//go:build ray

package stockray

import (
	"fmt"
	"regexp"
	"testing"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/raysched/raysched/integration"
)

var servedByGCS = regexp.MustCompile(`GcsService$|^AutoscalerStateService$|^RaySyncer$`)

// TestNoMethodIsForgotten calls every method of the installed Ray's GCS with an empty
// request. Each must answer or refuse that, or be documented as not served.
func TestNoMethodIsForgotten(t *testing.T) {
	cluster := integration.Start(t)
	var methods []protoreflect.Descriptor
	for file := range installedProtocol(t).RangeFiles {
		for _, service := range appendDescriptors(nil, file.Services()) {
			if servedByGCS.MatchString(string(service.Name())) {
				methods = append(methods, declaredIn(service)...)
			}
		}
	}
	if len(methods) < 50 {
		t.Fatalf("found only %d methods", len(methods))
	}
	for _, method := range methods {
		path := fmt.Sprintf("/%s/%s", method.Parent().FullName(), method.Name())
		err := cluster.Client.Conn().Invoke(cluster.Context(), path, &emptypb.Empty{}, &emptypb.Empty{})
		switch code, listed := status.Code(err), documents(t, "`"+string(method.Name())+"`"); {
		case listed != (code == codes.Unimplemented):
			t.Errorf("%s answers %s; is it documented as not served: %t", method.FullName(), code, listed)
		case !listed && code != codes.OK && code != codes.InvalidArgument:
			t.Errorf("%s: %v", method.FullName(), err)
		}
	}
}
