package services

import (
	"context"
	"fmt"
	"math"

	"github.com/raysched/raysched/gcs/store"
	"github.com/raysched/raysched/proto/autoscalerpb"
	"github.com/raysched/raysched/proto/logpb"
	"github.com/raysched/raysched/resources"
	"github.com/raysched/raysched/resources/clusterfile"
)

// setting is an entry of the key-value store that bears on autoscaling.
type setting struct{ namespace, key string }

var (
	// Ray Data and Train read this one.
	reportedConfig = setting{"__autoscaler", "__autoscaler_cluster_config"}
	// A head node that raysched has started stores the types in its autoscaler's config.
	launcherConfig = setting{"raysched", "autoscaling_config"}
	userConstraint = setting{"raysched", "request_resources"}
)

func (s setting) get(v store.View) []byte {
	return store.Pairs.Get(v, store.PairKey([]byte(s.namespace), []byte(s.key))).GetValue()
}

func (s autoscalerService) save(ctx context.Context, under setting, message interface{ MarshalVT() ([]byte, error) }) error {
	value, err := message.MarshalVT()
	if err == nil {
		_, err = s.leader.Journal.Commit(ctx, store.Pairs.Put(&logpb.Pair{Namespace: []byte(under.namespace), Key: []byte(under.key), Value: value}))
	}
	return err
}

func (s autoscalerService) ReportClusterConfig(ctx context.Context, r *autoscalerpb.ReportClusterConfigRequest) (*autoscalerpb.ReportClusterConfigReply, error) {
	if err := checkText(r); err != nil {
		return nil, invalid(err)
	}
	return &autoscalerpb.ReportClusterConfigReply{}, s.save(ctx, reportedConfig, r.ClusterConfig)
}

// nodeTypes returns what the autoscaler can launch, by the source closest to it that
// says. It has no types if none does.
func (s autoscalerService) nodeTypes(v store.View) resources.Cluster {
	if cluster, err := clusterfile.Parse(launcherConfig.key, launcherConfig.get(v)); err == nil {
		return cluster
	}
	if cluster, err := reportedTypes(reportedConfig.get(v)); err == nil && len(cluster.Types) > 0 {
		return cluster
	}
	return s.leader.DeclaredCluster()
}

func reportedTypes(encoded []byte) (cluster resources.Cluster, err error) {
	var config autoscalerpb.ClusterConfig
	if err := config.UnmarshalVT(encoded); err != nil {
		return cluster, err
	}
	for _, group := range config.NodeGroupConfigs {
		t, units := resources.NodeType{Name: group.Name, Max: int(group.MaxCount)}, map[string]float64{}
		if t.Max < 0 {
			t.Max = math.MaxInt32
		}
		for name, amount := range group.Resources {
			units[name] = float64(amount)
		}
		if t.Resources, err = resources.ParseVector(units); err != nil {
			return cluster, fmt.Errorf("node type %q: %w", group.Name, err)
		}
		cluster.Types = append(cluster.Types, t)
	}
	return cluster, nil
}
