package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/raysched/raysched/proto/raypb"
	"github.com/raysched/raysched/proto/wire"
	"github.com/raysched/raysched/resources/id"
)

const (
	taskIDSize   = 24
	noRuntimeEnv = "{}"
)

// JobOptions are a job's settings; the zero value is a plain ray.init().
type JobOptions struct {
	// Namespace scopes names; the default is one of the job's own.
	Namespace string
	// RuntimeEnv is the job's runtime_env, as JSON.
	RuntimeEnv string
	// Node is where the driver claims to run, so that the job shares that node's
	// fate. By default it is on no node of the cluster.
	Node id.Node
}

// Job is a driver, and the owner of the work that it creates.
type Job struct {
	client     *Client
	id         id.Job
	namespace  string
	runtimeEnv *raypb.RuntimeEnvInfo
	address    *raypb.Address
	driverTask []byte
	owner      *owner
}

// StartJob registers a new job, as a driver and its raylet do between them.
func (c *Client) StartJob(ctx context.Context, options JobOptions) (*Job, error) {
	next, err := wire.Checked(c.jobs.GetNextJobID(ctx, &raypb.GetNextJobIDRequest{}))
	if err != nil {
		return nil, fmt.Errorf("starting a job: %w", err)
	}
	j := &Job{client: c, id: id.NthJob(uint32(next.JobId))}
	j.namespace = cmp.Or(options.Namespace, "job-"+j.id.String())
	j.runtimeEnv = &raypb.RuntimeEnvInfo{SerializedRuntimeEnv: cmp.Or(options.RuntimeEnv, noRuntimeEnv)}
	j.driverTask = []byte(ones(taskIDSize-id.JobSize) + string(j.id))
	if j.owner, err = newOwner(c.security); err != nil {
		return nil, fmt.Errorf("starting a job: %w", err)
	}
	c.adopt(j.owner)
	j.address = &raypb.Address{
		NodeId:    []byte(cmp.Or(options.Node, id.Node(newID(id.NodeSize, "")))),
		WorkerId:  []byte(string(j.id) + ones(id.WorkerSize-id.JobSize)),
		IpAddress: j.owner.address.IP.String(), Port: int32(j.owner.address.Port),
	}
	now := time.Now().UnixMilli()
	_, err = wire.Checked(c.jobs.AddJob(ctx, &raypb.AddJobRequest{Data: &raypb.JobTableData{
		JobId: []byte(j.id), DriverAddress: j.address, DriverIpAddress: j.address.IpAddress, DriverPid: int64(os.Getpid()),
		Timestamp: now, StartTime: uint64(now),
		Config: &raypb.JobConfig{RayNamespace: j.namespace, RuntimeEnvInfo: j.runtimeEnv},
	}}))
	if err != nil {
		c.disown(j.owner)
		return nil, fmt.Errorf("starting a job: %w", err)
	}
	return j, nil
}

func ones(count int) string { return strings.Repeat("\xff", count) }

// ID returns the job's id.
func (j *Job) ID() id.Job { return j.id }

// Namespace returns the namespace of the job's named actors and groups.
func (j *Job) Namespace() string { return j.namespace }

// Finish reports the driver's exit, which ends all of the job's work that is
// not detached.
func (j *Job) Finish(ctx context.Context) error {
	defer j.client.disown(j.owner)
	_, exitErr := wire.Checked(raypb.NewWorkerInfoGcsServiceClient(j.client.conn).ReportWorkerFailure(ctx, &raypb.ReportWorkerFailureRequest{
		WorkerFailure: &raypb.WorkerTableData{
			WorkerAddress: j.address, WorkerType: raypb.WorkerType_DRIVER, Timestamp: time.Now().UnixMilli(),
			ExitType: raypb.WorkerExitType_INTENDED_USER_EXIT.Enum(), ExitDetail: new("the driver has finished"),
		},
	}))
	_, err := wire.Checked(j.client.jobs.MarkJobFinished(ctx, &raypb.MarkJobFinishedRequest{JobId: []byte(j.id)}))
	return errors.Join(exitErr, err)
}

func function(class, name string) *raypb.FunctionDescriptor {
	return &raypb.FunctionDescriptor{FunctionDescriptor: &raypb.FunctionDescriptor_PythonFunctionDescriptor{
		PythonFunctionDescriptor: &raypb.PythonFunctionDescriptor{ModuleName: "__main__", ClassName: class, FunctionName: name},
	}}
}
