package leader

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"os"
	"path"

	"github.com/raysched/raysched/gcs/store"
	"github.com/raysched/raysched/proto/logpb"
	"github.com/raysched/raysched/resources/id"
)

// Session is what a Ray head node would decide for its cluster.
type Session struct {
	// TempDir is where nodes keep their sockets, logs and spilled objects. Each must
	// be able to create it.
	TempDir string
}

// found starts a new cluster, and writes what Ray's nodes expect to find from a
// head node.
func (l *Leader) found() {
	name := fmt.Sprintf("session_%s_%06d_%d", l.now.Format("2006-01-02_15-04-05"), l.now.Nanosecond()/1000, os.Getpid())
	l.cluster = &logpb.Cluster{Id: randomID(), SessionName: name, RayConfig: rayConfig(path.Join(l.config.Session.TempDir, name))}
	l.write(store.Clusters.Put(l.cluster))
	for _, pair := range [][3]string{
		{"session", "session_name", name},
		{"session", "temp_dir", l.config.Session.TempDir},
		{"cluster", "CLUSTER_METADATA", "{}"},
		// With this, `ray status` asks us and needs no monitor.
		{"__autoscaler", "__autoscaler_v2_enabled", "1"},
	} {
		l.write(store.Pairs.Put(&logpb.Pair{Namespace: []byte(pair[0]), Key: []byte(pair[1]), Value: []byte(pair[2])}))
	}
}

// rayConfig turns on object spilling, which Ray leaves to the head node, and makes
// clients quick to find a new leader.
func rayConfig(spillDir string) string {
	spilling := mustJSON(map[string]any{"type": "filesystem", "params": map[string]any{"directory_path": spillDir}})
	return mustJSON(map[string]any{
		"is_external_storage_type_fs": true,
		"object_spilling_config":      spilling,

		"grpc_client_check_connection_status_interval_milliseconds": 100,
		"gcs_grpc_initial_reconnect_backoff_ms":                     100,
		"gcs_grpc_max_reconnect_backoff_ms":                         500,
	})
}

func mustJSON(value map[string]any) string {
	text, err := json.Marshal(value)
	if err != nil {
		panic(err)
	}
	return string(text)
}

func randomID() []byte {
	random := make([]byte, id.NodeSize)
	_, _ = rand.Read(random) // never fails
	return random
}
