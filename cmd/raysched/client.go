package main

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"os"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/raysched/raysched/proto/apipb"
	"github.com/raysched/raysched/proto/transport"
)

const defaultAddress = "127.0.0.1:6379"

// clientFlags are common to the commands that talk to a running cluster.
type clientFlags struct {
	address string
	json    bool
}

func (f *clientFlags) register(command *cobra.Command) {
	f.registerAddress(command)
	command.Flags().BoolVar(&f.json, "json", false, "print JSON")
}

func (f *clientFlags) registerAddress(command *cobra.Command) {
	command.Flags().StringVar(&f.address, "address", addressFromEnvironment(), "host:port of the control plane; RAY_ADDRESS sets the default")
}

// addressFromEnvironment reads RAY_ADDRESS, in which Ray's users write "auto"
// for the cluster on this machine.
func addressFromEnvironment() string {
	if address := os.Getenv("RAY_ADDRESS"); address != "auto" {
		return cmp.Or(address, defaultAddress)
	}
	return defaultAddress
}

// callTimeout is long enough for the replicas to elect a leader.
const callTimeout = 15 * time.Second

// connect lends a connection, and words its failures for the user.
func (f *clientFlags) connect(ctx context.Context, use func(context.Context, *grpc.ClientConn) error) error {
	if _, _, err := net.SplitHostPort(f.address); err != nil || strings.Contains(f.address, "://") {
		return fmt.Errorf("the address %q is not a control plane's host:port, such as %s; pass --address", f.address, defaultAddress)
	}
	security, err := transport.FromEnvironment()
	if err != nil {
		return err
	}
	conn, err := security.Dial(f.address)
	if err != nil {
		return err
	}
	defer conn.Close()
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	err = use(ctx, conn)
	if code := status.Code(err); code == codes.Unavailable || code == codes.DeadlineExceeded {
		if err := askIfStranded(ctx, security, f.address); err != nil {
			return err
		}
	}
	switch failure := status.Convert(err); failure.Code() {
	case codes.OK, codes.Unknown:
		return err
	case codes.Unavailable:
		cause := failure.Message()
		if refused := syscall.ECONNREFUSED.Error(); strings.Contains(cause, refused) {
			cause = refused // gRPC wraps it in three layers
		}
		return fmt.Errorf("no daemon is serving at %s (%s); start one with `raysched serve`, or pass --address", f.address, cause)
	case codes.DeadlineExceeded:
		return fmt.Errorf("%s did not answer within %s; its replicas may have no leader", f.address, callTimeout)
	case codes.Unimplemented:
		return fmt.Errorf("%s is not a raysched daemon; of a stock Ray cluster, only `raysched why` can tell", f.address)
	default:
		return fmt.Errorf("%s: %s", f.address, failure.Message())
	}
}

// call lends a client for raysched's own API.
func (f *clientFlags) call(ctx context.Context, use func(context.Context, apipb.SchedulerClient) error) error {
	return f.connect(ctx, func(ctx context.Context, conn *grpc.ClientConn) error {
		return use(ctx, apipb.NewSchedulerClient(conn))
	})
}
