package leader

import "github.com/raysched/raysched/resources"

// DeclaredCluster returns the node types of the cluster file, if one was given.
func (l *Leader) DeclaredCluster() resources.Cluster { return l.config.Diagnosis.Cluster }
