// Package wire converts between Ray's messages and the values of package
// resources. Whatever it reads, it checks: an error names the cause, and what
// comes out is safe to schedule.
//
// Ray's "_group_" resource names exist only here. Inside raysched a bundle is a
// bundle, and work in a group asks for plain resources.
package wire

import (
	"fmt"

	"github.com/raysched/raysched/proto/raypb"
)

// Code is one of Ray's application statuses, which travel inside a reply whose
// gRPC status is OK.
type Code int32

// The codes that raysched sends or reads.
const (
	OK                  Code = 0
	Invalid             Code = 4
	CreationTaskError   Code = 16
	NotFound            Code = 17
	SchedulingCancelled Code = 19
	AlreadyExists       Code = 20
	InvalidArgument     Code = 34
)

// Status builds a reply's status.
func Status(code Code, format string, args ...any) *raypb.GcsStatus {
	return &raypb.GcsStatus{Code: int32(code), Message: fmt.Sprintf(format, args...)}
}

// Refusal is the status for a request that makes no sense. Python raises it as
// a ValueError.
func Refusal(cause error) *raypb.GcsStatus { return Status(InvalidArgument, "%v", cause) }

// Error is a status other than OK.
type Error struct {
	Code    Code
	Message string
}

func (e *Error) Error() string { return fmt.Sprintf("%s (Ray status %d)", e.Message, e.Code) }

// Checked folds a reply's own status into the call's error. Wrap a call in it:
//
//	reply, err := wire.Checked(jobs.AddJob(ctx, request))
func Checked[Reply interface{ GetStatus() *raypb.GcsStatus }](reply Reply, err error) (Reply, error) {
	if status := reply.GetStatus(); err == nil && status.GetCode() != int32(OK) {
		err = &Error{Code(status.Code), status.Message}
	}
	return reply, err
}
