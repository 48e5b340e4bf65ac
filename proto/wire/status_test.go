package wire_test

import (
	"errors"
	"io"
	"testing"

	"github.com/raysched/raysched/proto/raypb"
	"github.com/raysched/raysched/proto/wire"
)

func TestCheckedFoldsInTheReplysStatus(t *testing.T) {
	if _, err := wire.Checked(&raypb.InternalKVGetReply{}, nil); err != nil {
		t.Errorf("no status gives %v", err)
	}
	if _, err := wire.Checked((*raypb.InternalKVGetReply)(nil), io.EOF); !errors.Is(err, io.EOF) {
		t.Errorf("a failed call gives %v", err)
	}
	_, err := wire.Checked(&raypb.InternalKVGetReply{Status: wire.Refusal(errors.New("100% wrong"))}, nil)
	if got, ok := errors.AsType[*wire.Error](err); !ok || got.Code != wire.InvalidArgument || got.Message != "100% wrong" {
		t.Errorf("a refusal gives %v", err)
	}
}
