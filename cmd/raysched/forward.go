package main

import (
	"errors"
	"log/slog"
	"os"

	"github.com/spf13/cobra"

	"github.com/raysched/raysched/gcs"
	"github.com/raysched/raysched/proto/transport"
)

func newForwardCommand() *cobra.Command {
	config := gcs.Config{Logger: slog.New(slog.NewTextHandler(os.Stderr, nil))}
	command := &cobra.Command{
		Use:   "forward --peers A,B,C",
		Short: "Pass this machine's calls on to the leader",
		Long: `Pass this machine's calls on to whichever replica leads. Ray's own clients take a minute to
leave a frozen host; with a forwarder on each Ray node, they take seconds.`,
		Example: "  raysched forward --peers 10.0.0.1:6379,10.0.0.2:6379,10.0.0.3:6379",
		Args:    cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) (err error) {
			if len(config.Peers) == 0 {
				return errors.New("pass --peers, as to `raysched serve`")
			}
			if config.Security, err = transport.FromEnvironment(); err != nil {
				return err
			}
			return gcs.Forward(command.Context(), config)
		},
	}
	set := command.Flags()
	set.StringVar(&config.Listen, "listen", defaultAddress, "host:port for this machine's Ray processes")
	set.StringSliceVar(&config.Peers, "peers", nil, "every replica's --listen address")
	set.BoolVar(&config.AllowUnauthenticated, "allow-unauthenticated", false, "listen beyond loopback with neither a token nor TLS")
	return command
}
