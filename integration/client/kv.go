package client

import (
	"context"
	"fmt"

	"github.com/raysched/raysched/proto/raypb"
	"github.com/raysched/raysched/proto/wire"
)

// KV is one namespace of the GCS's key-value store.
type KV struct {
	service   raypb.InternalKVGcsServiceClient
	namespace []byte
}

// KV returns a namespace of the store.
func (c *Client) KV(namespace string) KV { return KV{c.kv, []byte(namespace)} }

// Put sets a key, and reports whether it is new.
func (kv KV) Put(ctx context.Context, key string, value []byte) (added bool, err error) {
	return kv.put(ctx, key, value, true)
}

// Add sets a key only if it is new, and reports whether it was.
func (kv KV) Add(ctx context.Context, key string, value []byte) (added bool, err error) {
	return kv.put(ctx, key, value, false)
}

func (kv KV) put(ctx context.Context, key string, value []byte, overwrite bool) (bool, error) {
	reply, err := wire.Checked(kv.service.InternalKVPut(ctx, &raypb.InternalKVPutRequest{
		Namespace: kv.namespace, Key: []byte(key), Value: value, Overwrite: overwrite,
	}))
	return reply.GetAdded(), err
}

// Get returns a key's value, or [ErrNotFound].
func (kv KV) Get(ctx context.Context, key string) ([]byte, error) {
	reply, err := wire.Checked(kv.service.InternalKVGet(ctx, &raypb.InternalKVGetRequest{Namespace: kv.namespace, Key: []byte(key)}))
	if err = found(true, err); err != nil {
		return nil, fmt.Errorf("key %q: %w", key, err)
	}
	return reply.Value, nil
}

// Delete removes a key, and reports whether it was there.
func (kv KV) Delete(ctx context.Context, key string) (bool, error) {
	reply, err := wire.Checked(kv.service.InternalKVDel(ctx, &raypb.InternalKVDelRequest{Namespace: kv.namespace, Key: []byte(key)}))
	return reply.GetDeletedNum() > 0, err
}

// Keys lists the keys that begin with prefix, in no particular order.
func (kv KV) Keys(ctx context.Context, prefix string) ([]string, error) {
	reply, err := wire.Checked(kv.service.InternalKVKeys(ctx, &raypb.InternalKVKeysRequest{Namespace: kv.namespace, Prefix: []byte(prefix)}))
	var keys []string
	for _, key := range reply.GetResults() {
		keys = append(keys, string(key))
	}
	return keys, err
}
