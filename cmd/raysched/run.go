package main

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/raysched/raysched/integration/launch"
)

// daemonFlags are those of `serve` that `run` takes too.
var daemonFlags = []string{"allow-unauthenticated", "gpu-nodes", "http", "infeasible-after", "log-level"}

type runFlags struct {
	daemon    *serveFlags
	synthetic *syntheticFlags
	types     string
}

func newRunCommand() *cobra.Command {
	flags := runFlags{daemon: newServeFlags(pflag.NewFlagSet("serve", pflag.ContinueOnError)), synthetic: newSyntheticFlags()}
	command := &cobra.Command{
		Use:   "run [flags] -- COMMAND [ARG...]",
		Short: "Run an unmodified Ray program, or a Ray head node, on raysched",
		Long: `Run a command so that any Ray head node that it starts has raysched as its GCS.

With --cluster, run a Ray program on the synthetic nodes of a cluster file instead. Its code
runs on this machine, and at the end you see where work was placed, what waited and why.

The exit status is the command's, or 1 if it was ended for being stuck.`,
		Example: `  raysched run -- python job.py
  RAY_AUTH_MODE=token raysched run -- ray start --head
  raysched run --cluster raycluster.yaml --kill-node gpu-0@30s -- python train.py`,
		RunE: flags.run,
	}
	set := command.Flags()
	set.SetInterspersed(false)
	set.StringVar(&flags.daemon.cluster, "cluster", "", "run on the synthetic nodes of this KubeRay RayCluster, cluster-launcher config or scenario")
	set.StringVar(&flags.types, "node-types", "", "without --cluster: a cluster file with the node types that the real cluster can have")
	set.AddFlagSet(flags.synthetic.set)
	for _, name := range daemonFlags {
		set.AddFlag(flags.daemon.set.Lookup(name))
	}
	return command
}

func (f *runFlags) run(command *cobra.Command, args []string) error {
	set := command.Flags()
	synthetic := set.Changed("cluster")
	if err := f.checkForm(synthetic, args); err != nil {
		return err
	}
	f.daemon.config.DataDir = "." // either form chooses its own
	if !synthetic {
		// Security is read later, since ray.init() may yet make the token.
		f.daemon.cluster = f.types
		if _, err := f.daemon.parse(); err != nil {
			return err
		}
		return runDropIn(set, args)
	}
	if !set.Changed("log-level") {
		f.daemon.logLevel = "error" // the terminal is the program's
	}
	daemon, err := f.daemon.resolve()
	if err != nil {
		return err
	}
	return f.synthetic.run(command.Context(), daemon, args)
}

func (f *runFlags) checkForm(synthetic bool, args []string) (err error) {
	switch {
	case len(args) == 0:
		return errors.New("run needs a command, as in: raysched run -- python job.py")
	case synthetic && f.daemon.cluster == "":
		return errors.New("--cluster needs the name of a file")
	case synthetic && f.types != "":
		return errors.New("--node-types is for a real cluster; --cluster gives the types already")
	}
	f.synthetic.set.VisitAll(func(flag *pflag.Flag) {
		if flag.Changed && !synthetic {
			err = fmt.Errorf("--%s needs --cluster", flag.Name)
		}
	})
	return err
}

// runDropIn becomes the command, which so keeps its own signals, terminal and exit
// status. The daemon starts, with the flags that are set, when Ray would start gcs_server.
func runDropIn(set *pflag.FlagSet, args []string) error {
	program, err := exec.LookPath(args[0])
	if err != nil {
		return err
	}
	self, err := os.Executable()
	if err != nil {
		return err
	}
	gcsServer := []string{self, gcsServerCommand}
	set.Visit(func(flag *pflag.Flag) {
		name, value := flag.Name, flag.Value.String()
		if name == "node-types" {
			name = "cluster"
			value, err = filepath.Abs(value) // the command may change its directory
		}
		gcsServer = append(gcsServer, "--"+name+"="+value)
	})
	if err := errors.Join(err, launch.Hook(gcsServer)); err != nil {
		return err
	}
	return &os.PathError{Op: "run", Path: program, Err: syscall.Exec(program, args, os.Environ())}
}
