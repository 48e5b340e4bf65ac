package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/dustin/go-humanize"
	"github.com/google/renameio/v2"
	"github.com/spf13/cobra"
	"google.golang.org/grpc"

	"github.com/raysched/raysched/gcs/replica"
	"github.com/raysched/raysched/proto/apipb"
)

func newBackupCommand() *cobra.Command {
	var flags clientFlags
	command := &cobra.Command{
		Use:     "backup FILE",
		Short:   "Save a running cluster's state to a file",
		Long:    "Save a running cluster's state to a file. It holds jobs' environments, so only its owner may read it.",
		Example: "  raysched backup raysched.backup",
		Args:    cobra.ExactArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			size, err := backUp(command.Context(), &flags, args[0])
			if err != nil {
				return err
			}
			if flags.json {
				return printJSON(command.OutOrStdout(), map[string]any{"file": args[0], "bytes": size})
			}
			fmt.Fprintf(command.OutOrStdout(), "Saved %s to %s\n", humanize.IBytes(uint64(size)), args[0])
			return nil
		},
	}
	flags.register(command)
	return command
}

// backUp replaces the file only by a whole backup.
func backUp(ctx context.Context, flags *clientFlags, path string) (size int, _ error) {
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return 0, fmt.Errorf("%s is not a regular file", path)
	}
	file, err := renameio.NewPendingFile(path, renameio.WithTempDir(filepath.Dir(path)), renameio.WithStaticPermissions(0o600))
	if err != nil {
		return 0, fmt.Errorf("cannot write %s: %w", path, err)
	}
	defer file.Cleanup() //nolint:errcheck // has nothing to do after success
	err = flags.connectAtLength(ctx, func(ctx context.Context, conn *grpc.ClientConn) (err error) {
		size, err = receiveBackup(ctx, conn, file)
		return err
	})
	if err != nil {
		return 0, err
	}
	return size, file.CloseAtomicallyReplace()
}

func receiveBackup(ctx context.Context, conn *grpc.ClientConn, out io.Writer) (size int, _ error) {
	stream, err := apipb.NewAdminClient(conn).Backup(ctx, &apipb.BackupRequest{})
	if err != nil {
		return 0, err
	}
	for {
		chunk, err := stream.Recv()
		if errors.Is(err, io.EOF) {
			return size, nil
		}
		if err != nil {
			return 0, err
		}
		if _, err := out.Write(chunk.Data); err != nil {
			return 0, err
		}
		size += len(chunk.Data)
	}
}

func newRestoreCommand() *cobra.Command {
	var dir string
	command := &cobra.Command{
		Use:   "restore FILE --data-dir DIR",
		Short: "Make a new data directory from a backup",
		Long: `Make a new data directory from a backup. Restore on one replica only: the others start
empty, with the same --peers, and copy it.`,
		Example: "  raysched restore raysched.backup --data-dir /var/lib/raysched",
		Args:    cobra.ExactArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			if dir == "" {
				return errors.New("pass --data-dir, a directory that is empty or does not exist")
			}
			if err := restore(args[0], dir); err != nil {
				return err
			}
			fmt.Fprintf(command.OutOrStdout(), "Restored to %s; pass that to `raysched serve` as --data-dir\n", dir)
			return nil
		},
	}
	command.Flags().StringVar(&dir, "data-dir", "", "the directory to make")
	return command
}

func restore(path, dir string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	backup, err := replica.ReadBackup(file)
	if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	return backup.Restore(dir)
}
