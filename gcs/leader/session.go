package leader

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path"

	"github.com/raysched/raysched/gcs/release"
	"github.com/raysched/raysched/gcs/store"
	"github.com/raysched/raysched/proto/logpb"
	"github.com/raysched/raysched/resources/id"
)

// Session is what a Ray head node would decide for its cluster.
type Session struct {
	// TempDir is where nodes keep their sockets, logs and spilled objects. Each must
	// be able to create it.
	TempDir string
	// Versions, if set, are those that nodes and drivers must have.
	Versions release.Versions
	// Head is set if there is such a node, and then it decides.
	Head *Head
}

// Head is what a Ray head node has told its gcs_server.
type Head struct {
	SessionName  string
	SystemConfig map[string]json.RawMessage
	AutoscalerV2 bool
}

// found starts a new cluster.
func (l *Leader) found() {
	session := l.config.Session
	head := session.Head
	if head == nil {
		head = l.actAsHead(session.TempDir)
	}
	l.cluster = &logpb.Cluster{Id: randomID(), SessionName: head.SessionName, RayConfig: rayConfig(head.SystemConfig)}
	l.write(store.Clusters.Put(l.cluster))
	v2 := "0"
	if head.AutoscalerV2 {
		v2 = "1"
	}
	l.putPair("__autoscaler", "__autoscaler_v2_enabled", v2)
}

// actAsHead writes what Ray's nodes expect to find from a head node.
func (l *Leader) actAsHead(tempDir string) *Head {
	name := fmt.Sprintf("session_%s_%06d_%d", l.now.Format("2006-01-02_15-04-05"), l.now.Nanosecond()/1000, os.Getpid())
	l.putPair("session", "session_name", name)
	l.putPair("session", "temp_dir", tempDir)
	spilling := mustJSON(map[string]any{"type": "filesystem", "params": map[string]any{"directory_path": path.Join(tempDir, name)}})
	return &Head{
		SessionName: name,
		// Without these, nodes do not spill objects.
		SystemConfig: map[string]json.RawMessage{"is_external_storage_type_fs": mustJSON(true), "object_spilling_config": mustJSON(string(spilling))},
		// With this, `ray status` asks us and needs no monitor.
		AutoscalerV2: true,
	}
}

func (l *Leader) putPair(namespace, key, value string) {
	l.write(store.Pairs.Put(&logpb.Pair{Namespace: []byte(namespace), Key: []byte(key), Value: []byte(value)}))
}

// rayConfig adds to a system config what makes clients quick to find a new leader.
func rayConfig(given map[string]json.RawMessage) string {
	config := map[string]json.RawMessage{
		"grpc_client_check_connection_status_interval_milliseconds": mustJSON(100),
		"gcs_grpc_initial_reconnect_backoff_ms":                     mustJSON(100),
		"gcs_grpc_max_reconnect_backoff_ms":                         mustJSON(500),
	}
	maps.Copy(config, given)
	return string(mustJSON(config))
}

func mustJSON(value any) json.RawMessage {
	text, err := json.Marshal(value)
	if err != nil {
		panic(err)
	}
	return text
}

func randomID() []byte {
	random := make([]byte, id.NodeSize)
	_, _ = rand.Read(random) // never fails
	return random
}
