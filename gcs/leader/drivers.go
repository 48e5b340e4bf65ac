package leader

import (
	"context"
	"time"

	"github.com/raysched/raysched/proto/raypb"
)

// PendingTasks asks a driver how many of its tasks have not finished.
func (l *Leader) PendingTasks(ctx context.Context, driver *raypb.Address) (count int64, err error) {
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	err = l.caller.WithWorker(driver, func(client raypb.CoreWorkerServiceClient) error {
		reply, err := client.NumPendingTasks(ctx, &raypb.NumPendingTasksRequest{})
		count = reply.GetNumPendingTasks()
		return err
	})
	return count, err
}
