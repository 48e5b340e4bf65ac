package transport

import (
	"cmp"
	"context"

	"google.golang.org/grpc/metadata"
)

// ClusterIDHeader carries, in hex, the cluster that a caller believes it is in.
const ClusterIDHeader = "ray_cluster_id"

// Header returns one header of an incoming call, or "".
func Header(ctx context.Context, key string) string {
	return first(metadata.ValueFromIncomingContext(ctx, key))
}

// AuthorityHeader carries, on a forwarded call, the address that its caller dialled.
const AuthorityHeader = "raysched-authority"

// Authority returns the host and port that the caller of an incoming call dialled.
func Authority(ctx context.Context) string {
	return cmp.Or(Header(ctx, AuthorityHeader), Header(ctx, ":authority"))
}

func first(values []string) string {
	if len(values) == 0 {
		return ""
	}
	return values[0]
}
