package faults

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"

	"github.com/raysched/raysched/gcs"
	"github.com/raysched/raysched/gcs/peer"
	"github.com/raysched/raysched/integration"
	"github.com/raysched/raysched/integration/client"
	"github.com/raysched/raysched/proto/transport"
	"github.com/raysched/raysched/proto/transport/transporttest"
)

// methods returns every method of every service that is linked in, in a fixed order.
func methods() (all []protoreflect.MethodDescriptor) {
	protoregistry.GlobalFiles.RangeFiles(func(file protoreflect.FileDescriptor) bool {
		for i := range file.Services().Len() {
			for j := range file.Services().Get(i).Methods().Len() {
				all = append(all, file.Services().Get(i).Methods().Get(j))
			}
		}
		return true
	})
	slices.SortFunc(all, func(a, b protoreflect.MethodDescriptor) int { return strings.Compare(pathOf(a), pathOf(b)) })
	return all
}

func pathOf(m protoreflect.MethodDescriptor) string {
	return fmt.Sprintf("/%s/%s", m.Parent().FullName(), m.Name())
}

// call sends one message to a method of any kind, and waits for the first in return.
func call(ctx context.Context, conn grpc.ClientConnInterface, method string, request []byte) error {
	stream, err := conn.NewStream(ctx, &grpc.StreamDesc{ClientStreams: true, ServerStreams: true}, method)
	if err != nil {
		return err
	}
	_, _ = stream.SendMsg(&transport.Raw{request}), stream.CloseSend() // RecvMsg has the cause
	return stream.RecvMsg(new(transport.Raw))
}

func secure(t *testing.T, token string) transport.Security {
	t.Setenv("RAY_AUTH_MODE", "token")
	t.Setenv("RAY_AUTH_TOKEN", token)
	for name, value := range transporttest.TLSEnvironment(t) {
		t.Setenv(name, value)
	}
	return must(transport.FromEnvironment())
}

func TestStrangersAreRefusedEverywhere(t *testing.T) {
	const token, secret = "the-token", "a-value-in-the-environment"
	ours, foreign := secure(t, token), secure(t, token)
	log := must(os.Create(filepath.Join(t.TempDir(), "log")))
	t.Cleanup(func() { log.Close() })
	c := integration.Start(t, integration.Replicas(3), integration.Nodes("node", 1, oneCPU), integration.Daemon(func(config *gcs.Config) {
		config.Security, config.HTTP = ours, "127.0.0.1:0"
		config.Logger = slog.New(slog.NewTextHandler(log, &slog.HandlerOptions{Level: slog.LevelDebug}))
	}))
	job, err := c.Client.StartJob(c.Context(), client.JobOptions{RuntimeEnv: `{"env_vars": {"KEY": "` + secret + `"}}`})
	check(t, err)
	_, err = job.StartActor(c.Context(), integration.Needs(oneCPU), client.ActorOptions{Name: "actor"})
	check(t, err)

	anonymous, outsider := ours.TLS.Clone(), ours.TLS.Clone()
	anonymous.Certificates, outsider.Certificates = nil, foreign.TLS.Certificates
	strangers := map[string]transport.Security{
		"no token":            {TLS: ours.TLS},
		"a wrong token":       {TLS: ours.TLS, Token: token + "x"},
		"no TLS":              {Token: token},
		"no certificate":      {TLS: anonymous, Token: token},
		"a wrong certificate": {TLS: outsider, Token: token},
	}
	var shown bytes.Buffer
	for _, r := range c.Replicas() {
		for lack, stranger := range strangers {
			want := codes.Unavailable // the handshake fails
			if stranger.TLS == ours.TLS {
				want = codes.Unauthenticated
			}
			expectEveryMethod(t, must(stranger.Dial(r.Address())), want, lack)
			expectEveryMethod(t, must(peer.Dialer{Security: stranger}.Dial(r.Address())), want, lack+", as a replica")
		}
		for _, path := range []string{"/", "/metrics"} {
			for lack, stranger := range strangers {
				check(t, expect(fetch(stranger, r.Daemon().HTTPAddress()+path, &shown) != nil, "%s is shown to a caller with %s", path, lack))
			}
			check(t, fetch(ours, r.Daemon().HTTPAddress()+path, &shown))
		}
		check(t, fetch(transport.Security{TLS: anonymous}, r.Daemon().HTTPAddress()+"/healthz", &shown))
	}
	shown.Write(must(os.ReadFile(log.Name())))
	fmt.Fprint(&shown, c.Status())
	check(t, expect(!strings.Contains(shown.String(), token) && !strings.Contains(shown.String(), secret), "a secret shows in:\n%s", &shown))
}

func expectEveryMethod(t *testing.T, conn *grpc.ClientConn, want codes.Code, lack string) {
	t.Helper()
	defer conn.Close()
	ctx := within(t, patience)
	for _, method := range methods() {
		if pathOf(method) == grpc_health_v1.Health_Check_FullMethodName && want == codes.Unauthenticated {
			continue // as in Ray, it needs no token
		}
		if err := call(ctx, conn, pathOf(method), nil); status.Code(err) != want {
			t.Errorf("%s with %s: got %v, want %s", pathOf(method), lack, err, want)
		}
	}
}

func fetch(as transport.Security, where string, to io.Writer) error {
	scheme := "https://"
	if as.TLS == nil {
		scheme = "http://"
	}
	request := must(http.NewRequest(http.MethodGet, scheme+where, nil))
	request.Header.Set("Authorization", "Bearer "+string(as.Token))
	response, err := (&http.Transport{TLSClientConfig: as.TLS, DisableKeepAlives: true}).RoundTrip(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	_, err = io.Copy(to, response.Body)
	return errors.Join(err, expect(response.StatusCode == http.StatusOK, "%s: %s", where, response.Status))
}

func TestBadSettingsAreRefusedByName(t *testing.T) {
	for cause, config := range map[string]gcs.Config{
		"0.0.0.0:0 without authentication": {Listen: "0.0.0.0:0"},
		"on :0 without authentication":     {Listen: "127.0.0.1:0", HTTP: ":0"},
		"must include this replica":        {Listen: "127.0.0.1:1", Peers: []string{"127.0.0.1:2", "127.0.0.2:1"}},
		"127.0.0.1:1 twice":                {Listen: "127.0.0.1:1", Peers: []string{"127.0.0.1:1", "127.0.0.1:1"}},
		`not "127.0.0.1"`:                  {Listen: "127.0.0.1:1", Peers: []string{"127.0.0.1"}},
	} {
		config.DataDir = t.TempDir()
		if _, err := gcs.Start(config); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("got %v, want an error that says %q", err, cause)
		}
	}
}
