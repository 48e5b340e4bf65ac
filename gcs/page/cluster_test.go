package page_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/raysched/raysched/gcs"
	"github.com/raysched/raysched/gcs/leader"
	"github.com/raysched/raysched/gcs/page"
	"github.com/raysched/raysched/integration"
	"github.com/raysched/raysched/placementgroup"
	"github.com/raysched/raysched/proto/apipb"
	"github.com/raysched/raysched/resources"
	"github.com/raysched/raysched/resources/id"
	"github.com/raysched/raysched/scheduler"
	"github.com/raysched/raysched/scheduler/diagnosis"
)

type amounts = integration.Amounts

var withPage = integration.Daemon(func(c *gcs.Config) { c.HTTP = "127.0.0.1:0" })

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func addressOf(r *integration.Replica) string { return "http://" + r.Daemon().HTTPAddress() }

// oneCPUShort has a group that reserves every CPU, and a task outside it that needs one.
func oneCPUShort(t *testing.T) (c *integration.Cluster, trainer *integration.Work) {
	worker := amounts{"CPU": 4, "GPU": 1}
	c = integration.Start(t, withPage, integration.Nodes("gpu", 7, worker))
	job := c.Job()
	bundles := append([]amounts{{"CPU": 4}}, slices.Repeat([]amounts{worker}, 6)...)
	trainer = job.Group("trainer", integration.Bundles(resources.Pack, bundles...))
	inBundle := func(index int, need amounts) resources.Request {
		request := trainer.Inside(need)
		request.Bundle = index
		return request
	}
	job.Actor("coordinator", inBundle(0, amounts{"CPU": 1})).AwaitRunning()
	for i := range 6 {
		job.Actor(fmt.Sprint("worker-", i), inBundle(i+1, worker)).AwaitRunning()
	}
	job.Task("load_data", integration.Needs(amounts{"CPU": 1}))
	return c, trainer
}

// largeCluster serves the page of a scheduler whose raylets agree to everything, and
// counts the snapshots that are taken.
func largeCluster(t *testing.T, nodes int) (url string, snapshots *atomic.Int64) {
	s := scheduler.New(scheduler.DefaultConfig(), time.Unix(1e9, 0))
	s.AddJob(scheduler.Job{ID: id.NthJob(1)})
	gpu := resources.NodeType{Name: "gpu", Count: nodes * 3 / 10, Resources: amounts{"CPU": 64, "GPU": 8, "memory": 512 << 30}.Vector()}
	cpu := resources.NodeType{Name: "cpu", Count: nodes - gpu.Count, Resources: amounts{"CPU": 32, "memory": 128 << 30}.Vector()}
	random := rand.New(rand.NewPCG(1, 2))
	for _, kind := range []resources.NodeType{gpu, cpu} {
		for i := range kind.Count {
			node := id.Node(fmt.Sprintf("%-*s", id.NodeSize, kind.NodeName(i)))
			s.AddNode(scheduler.Node{ID: node, Name: kind.NodeName(i), Type: kind.Name, Total: kind.Resources})
			used := amounts{"CPU": float64(random.IntN(33))}
			if kind.Name == "gpu" {
				used["GPU"] = float64(random.IntN(3) * 4)
			}
			s.ObserveNode(node, resources.View{Usage: resources.Usage{Total: kind.Resources, Used: used.Vector()}})
		}
	}
	submit := func(name string, size int, bundle amounts) {
		work := &scheduler.Work{Kind: scheduler.GroupKind, ID: name, Name: name, Job: id.NthJob(1)}
		must(s.CreateGroup(scheduler.Group{Work: work, Asked: integration.Bundles(resources.Pack, slices.Repeat([]amounts{bundle}, size)...)}))
	}
	for i := range nodes / 50 {
		submit(fmt.Sprint("train-", i), 1+i%4, amounts{"CPU": 8, "GPU": 4})
	}
	submit("too-wide", 2, amounts{"GPU": 16})
	for effects := s.Step(); len(effects) > 0; effects = s.Step() {
		for _, effect := range slices.Clone(effects) {
			if call, ok := effect.(scheduler.BundleCall); ok {
				s.BundlesAnswered(call, placementgroup.Done)
			}
		}
	}
	thaw, snapshots := s.Freeze(), &atomic.Int64{}
	service := page.NewService(func(context.Context) (diagnosis.Facts, error) {
		snapshots.Add(1)
		return diagnosis.Facts{Snapshot: thaw()}, nil
	}, new(leader.History).Recent)
	server := httptest.NewServer(http.StripPrefix("/behind/a/proxy", page.Handler(page.Sources{
		View: service.View,
		Replicas: func(context.Context) *apipb.ListMembersReply {
			return &apipb.ListMembersReply{Replicas: []*apipb.Replica{{Address: "10.0.0.1:6379", Role: "leader"}}}
		},
	})))
	t.Cleanup(server.Close)
	return server.URL + "/behind/a/proxy", snapshots
}
