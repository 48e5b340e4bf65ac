package launch

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"time"

	"github.com/raysched/raysched/gcs"
	"github.com/raysched/raysched/integration/client"
	"github.com/raysched/raysched/raylet"
	"github.com/raysched/raysched/raylet/borrow"
	"github.com/raysched/raysched/resources"
	"github.com/raysched/raysched/resources/id"
)

// reconsider is how often a stock raylet hears of room on other nodes.
const reconsider = 100 * time.Millisecond

// cluster is a daemon, synthetic nodes, and the stock raylet that lends them workers.
type cluster struct {
	dir    string
	daemon *gcs.Daemon
	client *client.Client
	fleet  *raylet.Fleet
	lender id.Node
	diary  *diary

	closers []func()
}

func startCluster(ctx context.Context, config Config) (_ *cluster, err error) {
	c := &cluster{diary: newDiary()}
	defer func() {
		if err != nil {
			c.close()
		}
	}()
	// The path must be short, for Ray's sockets lie under it.
	if c.dir, err = os.MkdirTemp(cmp.Or(os.Getenv("RAY_TMPDIR"), "/tmp"), "run"); err != nil {
		return nil, err
	}
	c.closers = append(c.closers, func() { os.RemoveAll(c.dir) })
	if err := c.startDaemon(ctx, config); err != nil {
		return nil, err
	}
	lender, err := c.startLender(ctx, config)
	if err != nil {
		return nil, err
	}
	most := 0
	for _, t := range config.Cluster.Types {
		most += t.Max
	}
	c.fleet, err = raylet.Start(ctx, raylet.Config{
		Addresses: []string{c.daemon.Address()}, Security: config.Daemon.Security, Types: config.Cluster.Types,
		Readers: 1, ShareSockets: runtime.GOOS == "linux" && raylet.NeedsSharedSockets(2*most), // the daemon's ends count too
		Workers: recordedWorkers{lender, c.diary}, Committed: c.diary.committed, Reconsider: reconsider,
	})
	if err != nil {
		return nil, err
	}
	c.closers = append(c.closers, c.fleet.Close)
	return c, nil
}

func (c *cluster) startDaemon(ctx context.Context, config Config) (err error) {
	settings := config.Daemon
	settings.Listen, settings.DataDir, settings.Session.TempDir = "127.0.0.1:0", filepath.Join(c.dir, "raysched"), c.dir
	settings.Diagnosis.Cluster = withAdditions(config.Cluster, config.Faults)
	if c.daemon, err = gcs.Start(settings); err != nil {
		return err
	}
	c.closers = append(c.closers, func() { _ = c.daemon.Abort() }) // its state is thrown away
	c.client, err = client.Connect(ctx, client.Config{Addresses: []string{c.daemon.Address()}, Security: settings.Security})
	if err == nil {
		c.closers = append(c.closers, c.client.Close)
	}
	return err
}

func (c *cluster) startLender(ctx context.Context, config Config) (*borrow.Lender, error) {
	process, err := startLender(config.Python, c.dir, c.daemon.Address())
	if err != nil {
		return nil, err
	}
	// It removes the folder, so it stops after the daemon.
	c.closers = slices.Insert(c.closers, 1, process.stop)
	stock, err := process.await(ctx)
	if err != nil {
		return nil, err
	}
	c.lender = stock.ID
	lender, err := borrow.Connect(stock, config.Daemon.Security)
	if err == nil {
		// Workers that lost their raylet would be orphans, and hard to find.
		c.closers = slices.Insert(c.closers, 1, lender.Close)
	}
	return lender, err
}

func (c *cluster) close() {
	for _, closer := range slices.Backward(c.closers) {
		closer()
	}
}

// synthetic returns a cluster file's types as synthetic nodes have them: with what
// is declared and nothing else. The head is the raylet that lends the workers, since
// that is where code finds itself.
func synthetic(file resources.Cluster) (resources.Cluster, error) {
	file.Types = slices.Clone(file.Types)
	for i := range file.Types {
		t := &file.Types[i]
		if !t.Head && !t.Knows(resources.CPU) {
			return file, fmt.Errorf("node type %q does not say how many CPUs it has, which a synthetic node cannot find out", t.Name)
		}
		if t.Head && file.MaxWorkers > 0 {
			file.MaxWorkers += t.Count
		}
		t.Complete, t.Head = true, false
		t.Resources = slices.DeleteFunc(slices.Clone(t.Resources), func(a resources.Amount) bool { return a.Name == resources.HeadNode })
	}
	return file, nil
}
