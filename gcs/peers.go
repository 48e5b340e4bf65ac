package gcs

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/raysched/raysched/gcs/outbound"
	"github.com/raysched/raysched/gcs/store"
	"github.com/raysched/raysched/proto/apipb"
	"github.com/raysched/raysched/proto/peerpb"
)

// checkPeers refuses a list that could never make a cluster with this replica. It
// cannot tell where a name leads from another machine, so it gives names the
// benefit of the doubt.
func checkPeers(peers []string, listen string) error {
	self, err := netip.ParseAddrPort(listen)
	included := len(peers) == 0 || err != nil
	for i, address := range peers {
		host, portText, err := net.SplitHostPort(address)
		port, _ := strconv.ParseUint(portText, 10, 16)
		ip, _ := netip.ParseAddr(host)
		switch {
		case err != nil || host == "" || strings.Contains(host, " ") || port == 0 || ip.IsUnspecified():
			return fmt.Errorf("--peers takes each replica's host:port, as the others reach it, and not %q", address)
		case slices.Contains(peers[:i], address):
			return fmt.Errorf("--peers has %s twice", address)
		}
		included = included || self.Addr().IsUnspecified() || uint16(port) == self.Port() && (!ip.IsValid() || ip == self.Addr())
	}
	if !included {
		return fmt.Errorf("--peers %s must include this replica's --listen address, %s", strings.Join(peers, ","), listen)
	}
	return nil
}

// ownServices answers the calls that are about this replica, and so need no leader.
type ownServices struct {
	peerpb.UnimplementedPeerServer
	apipb.UnimplementedMembersServer
	daemon *Daemon
}

func (s ownServices) register(server *grpc.Server) {
	peerpb.RegisterPeerServer(server, s)
	apipb.RegisterMembersServer(server, s)
}

func (s ownServices) ListMembers(ctx context.Context, _ *apipb.ListMembersRequest) (*apipb.ListMembersReply, error) {
	return s.daemon.replica.Members(ctx), nil
}

func (s ownServices) Hello(context.Context, *peerpb.HelloRequest) (*peerpb.HelloReply, error) {
	return s.daemon.replica.Hello(), nil
}

func (s ownServices) Raft(stream peerpb.Peer_RaftServer) error { return s.daemon.replica.Serve(stream) }

func (s ownServices) Reach(ctx context.Context, r *peerpb.ReachRequest) (*peerpb.ReachReply, error) {
	node := store.Nodes.Get(s.daemon.replica.Store().View(), r.NodeId)
	if node == nil {
		return nil, status.Error(codes.NotFound, "this replica knows no such node")
	}
	return &peerpb.ReachReply{}, asStatus(outbound.Check(ctx, s.daemon.config.Security, node.Info))
}
