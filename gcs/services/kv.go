package services

import (
	"context"
	"fmt"

	"github.com/raysched/raysched/gcs/leader"
	"github.com/raysched/raysched/gcs/store"
	"github.com/raysched/raysched/proto/logpb"
	"github.com/raysched/raysched/proto/raypb"
	"github.com/raysched/raysched/proto/wire"
)

// maxKey bounds a key and its namespace together, in bytes. A value is bounded by
// the size of a message.
const maxKey = 1 << 20

func checkKey(size int) error {
	if size > maxKey {
		return fmt.Errorf("the key has %d bytes; the limit is %d", size, maxKey)
	}
	return nil
}

type kvService struct {
	raypb.UnimplementedInternalKVGcsServiceServer
	leader *leader.Leader
}

func (s kvService) InternalKVGet(ctx context.Context, r *raypb.InternalKVGetRequest) (*raypb.InternalKVGetReply, error) {
	s.leader.AwaitPair(ctx, r.Namespace, r.Key)
	v, err := s.leader.Read(ctx)
	if pair := store.Pairs.Get(v, store.PairKey(r.Namespace, r.Key)); pair != nil {
		return &raypb.InternalKVGetReply{Value: pair.Value}, err
	}
	return &raypb.InternalKVGetReply{Status: wire.Status(wire.NotFound, "there is no such key")}, err
}

func (s kvService) InternalKVMultiGet(ctx context.Context, r *raypb.InternalKVMultiGetRequest) (*raypb.InternalKVMultiGetReply, error) {
	v, err := s.leader.Read(ctx)
	reply := &raypb.InternalKVMultiGetReply{}
	seen := map[*logpb.Pair]bool{}
	for _, key := range r.Keys {
		if pair := store.Pairs.Get(v, store.PairKey(r.Namespace, key)); pair != nil && !seen[pair] {
			seen[pair] = true
			reply.Results = append(reply.Results, &raypb.MapFieldEntry{Key: key, Value: pair.Value})
		}
	}
	return reply, err
}

func (s kvService) InternalKVExists(ctx context.Context, r *raypb.InternalKVExistsRequest) (*raypb.InternalKVExistsReply, error) {
	v, err := s.leader.Read(ctx)
	return &raypb.InternalKVExistsReply{Exists: store.Pairs.Get(v, store.PairKey(r.Namespace, r.Key)) != nil}, err
}

func (s kvService) InternalKVKeys(ctx context.Context, r *raypb.InternalKVKeysRequest) (*raypb.InternalKVKeysReply, error) {
	v, err := s.leader.Read(ctx)
	reply := &raypb.InternalKVKeysReply{}
	for pair := range store.Pairs.WithPrefix(v, store.PairKey(r.Namespace, r.Prefix)) {
		reply.Results = append(reply.Results, pair.Key)
	}
	return reply, err
}

func (s kvService) InternalKVPut(ctx context.Context, r *raypb.InternalKVPutRequest) (*raypb.InternalKVPutReply, error) {
	if err := checkKey(len(r.Namespace) + len(r.Key)); err != nil {
		return &raypb.InternalKVPutReply{Status: wire.Refusal(err)}, nil
	}
	write := store.Pairs.Insert
	if r.Overwrite {
		write = store.Pairs.Put
	}
	added, err := s.leader.Journal.Commit(ctx, write(&logpb.Pair{Namespace: r.Namespace, Key: r.Key, Value: r.Value}))
	if err != nil {
		return nil, err
	}
	return &raypb.InternalKVPutReply{Added: added[0] > 0}, nil
}

func (s kvService) InternalKVDel(ctx context.Context, r *raypb.InternalKVDelRequest) (*raypb.InternalKVDelReply, error) {
	remove := store.Pairs.Delete
	if r.DelByPrefix {
		remove = store.Pairs.DeletePrefix
	}
	deleted, err := s.leader.Journal.Commit(ctx, remove(store.PairKey(r.Namespace, r.Key)))
	if err != nil {
		return nil, err
	}
	return &raypb.InternalKVDelReply{DeletedNum: int32(deleted[0])}, nil
}

func (s kvService) GetInternalConfig(ctx context.Context, _ *raypb.GetInternalConfigRequest) (*raypb.GetInternalConfigReply, error) {
	v, err := s.leader.Read(ctx)
	return &raypb.GetInternalConfigReply{Config: store.Clusters.Get(v, store.ClusterKey).RayConfig}, err
}
