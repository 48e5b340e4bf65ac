package main

import (
	"context"
	_ "embed" // for the script
	"fmt"
	"net"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"google.golang.org/grpc"

	"github.com/raysched/raysched/proto/apipb"
	"github.com/raysched/raysched/proto/raypb"
	"github.com/raysched/raysched/proto/wire"
	"github.com/raysched/raysched/resources"
)

//go:embed dashboard.py
var dashboardScript string

func newDashboardCommand() *cobra.Command {
	var flags clientFlags
	var python string
	command := &cobra.Command{
		Use:   "dashboard [flags] [-- RAY START FLAGS]",
		Short: "Run Ray's dashboard and the rest of a head node beside `raysched serve`",
		Long: `Run all of a Ray head node but its GCS: the dashboard, the job server, Ray Client's server,
and a node with no CPUs, on which jobs' drivers and Serve's controller run. With
--autoscaling-config, Ray's autoscaler runs too.`,
		Example: `  raysched dashboard
  raysched dashboard --address 10.0.0.1:6379 -- --dashboard-port=8266 --autoscaling-config=cluster.yaml`,
		RunE: func(command *cobra.Command, args []string) error {
			var address string
			err := flags.connect(command.Context(), func(ctx context.Context, conn *grpc.ClientConn) error {
				cluster, err := apipb.NewSchedulerClient(conn).Status(ctx, &apipb.StatusRequest{Limit: 1})
				if err != nil {
					return err
				}
				address = addressForRay(flags.address, cluster.Leader)
				return checkHeadless(ctx, conn)
			})
			if err != nil {
				return err
			}
			return runDropIn(&pflag.FlagSet{}, append([]string{python, "-c", dashboardScript, address}, args...))
		},
	}
	flags.registerAddress(command)
	command.Flags().StringVar(&python, "python", "python3", "the Python in which Ray is installed")
	return command
}

// addressForRay is what the head node hands on to this machine's drivers and tools. They
// would replace 127.0.0.1 by the machine's own address, which a daemon on loopback does not
// serve, but they leave 0.0.0.0 alone.
func addressForRay(dialled, listening string) string {
	host, port, _ := net.SplitHostPort(dialled) // it has answered
	if (host == "127.0.0.1" || host == "localhost") && strings.HasPrefix(listening, "127.0.0.1:") {
		return "0.0.0.0:" + port
	}
	return dialled
}

// checkHeadless guards a cluster's head node, which a new one would replace.
func checkHeadless(ctx context.Context, conn *grpc.ClientConn) error {
	heads, err := wire.Checked(raypb.NewNodeInfoGcsServiceClient(conn).GetAllNodeInfo(ctx, &raypb.GetAllNodeInfoRequest{
		StateFilter:   new(raypb.GcsNodeInfo_ALIVE),
		NodeSelectors: []*raypb.GetAllNodeInfoRequest_NodeSelector{{NodeSelector: &raypb.GetAllNodeInfoRequest_NodeSelector_IsHeadNode{IsHeadNode: true}}},
	}))
	if err == nil && len(heads.NodeInfoList) > 0 {
		return fmt.Errorf("the cluster has a head node already, on %s; use its dashboard, or stop it first", resources.Printable(heads.NodeInfoList[0].NodeManagerAddress))
	}
	return err
}
