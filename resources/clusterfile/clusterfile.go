// Package clusterfile reads node types from the files that users already have:
// a KubeRay RayCluster, a config of Ray's cluster launcher, or the node_types
// part of a scenario. It tells them apart by their content.
//
// Only a scenario's types are complete. The other two are read as Ray's
// autoscaler reads them, and what they leave out stays unknown. Every mistake
// is a [*yamlfile.Error].
package clusterfile

import (
	"github.com/raysched/raysched/resources"
	"github.com/raysched/raysched/resources/yamlfile"
)

// Limits on one cluster.
const (
	// MaxNodes bounds the nodes that are up at the start. A type's maximum is
	// lowered to it.
	MaxNodes = 100_000
	MaxTypes = 10_000
)

// Load reads the cluster file at path.
func Load(path string) (resources.Cluster, error) { return read(yamlfile.Load(path)) }

// Parse reads the content of a cluster file. Errors carry the name.
func Parse(name string, data []byte) (resources.Cluster, error) {
	return read(yamlfile.Parse(name, data))
}

func read(file *yamlfile.File, err error) (resources.Cluster, error) {
	if err != nil {
		return resources.Cluster{}, err
	}
	var cluster resources.Cluster
	switch found := find(file.Documents); len(found) {
	case 0:
		explainNone(file.Documents)
	case 1:
		cluster = found[0].read(found[0].at)
	default:
		found[1].at.Failf("a second cluster, after the one on line %d; a cluster file describes one", found[0].at.Line())
	}
	if file.Err() != nil {
		return resources.Cluster{}, file.Err()
	}
	return cluster, nil
}

// description is the place where a file describes a cluster, and its format.
type description struct {
	at   yamlfile.Value
	read func(yamlfile.Value) resources.Cluster
}

func find(documents []yamlfile.Value) []description {
	var found []description
	for _, doc := range documents {
		if !doc.IsMapping() {
			continue
		}
		switch kind := doc.Get("kind").Text(); {
		case kind == "List" || kind == "RayClusterList" || kind == "RayJobList" || kind == "RayServiceList":
			found = append(found, find(doc.Get("items").Items())...)
		case kind == "RayCluster":
			found = append(found, description{doc.Need("spec"), readKubeRay})
		case clusterField[kind] != "":
			if spec := doc.Get("spec").Get(clusterField[kind]); spec.Exists() {
				found = append(found, description{spec, readKubeRay})
			}
		case doc.Get("node_types").Exists():
			found = append(found, description{doc.Get("node_types"), NodeTypes})
		case doc.Get("available_node_types").Exists() || doc.Get("provider").IsMapping():
			found = append(found, description{doc, readLauncher})
		}
	}
	return found
}

// clusterField is where the spec of each kind holds that of its RayCluster.
var clusterField = map[string]string{"RayJob": "rayClusterSpec", "RayService": "rayClusterConfig"}

// explainNone says why no document describes a cluster.
func explainNone(documents []yamlfile.Value) {
	for _, doc := range documents {
		if !doc.IsMapping() {
			continue
		}
		doc.NoTypos("kind", "node_types", "available_node_types")
		kind := doc.Get("kind")
		if field := clusterField[kind.Text()]; field != "" {
			kind.Failf("this %s has no spec.%s; give the file of the RayCluster that it runs on", kind.Text(), field)
		}
		if near, found := resources.Nearest(kind.Text(), []string{"RayCluster", "RayJob", "RayService"}); found {
			kind.Failf("unknown kind %q; did you mean %q?", kind.Text(), near)
		}
	}
	documents[0].Failf("found no cluster: expected a KubeRay RayCluster, RayJob or RayService, " +
		"a cluster-launcher config with available_node_types, or a list of node_types")
}
