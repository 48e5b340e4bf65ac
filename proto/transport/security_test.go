package transport_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/status"

	"github.com/raysched/raysched/proto/transport"
	"github.com/raysched/raysched/proto/transport/transporttest"
)

type environment = map[string]string

// securityOf reads an environment that holds only the given variables of Ray's.
func securityOf(t *testing.T, variables environment) (transport.Security, error) {
	t.Setenv("HOME", t.TempDir())
	for _, name := range []string{
		"RAY_AUTH_MODE", "RAY_AUTH_TOKEN", "RAY_AUTH_TOKEN_PATH",
		"RAY_USE_TLS", "RAY_TLS_SERVER_CERT", "RAY_TLS_SERVER_KEY", "RAY_TLS_CA_CERT",
	} {
		t.Setenv(name, variables[name])
	}
	return transport.FromEnvironment()
}

func tempFile(t *testing.T, content []byte) string {
	path := filepath.Join(t.TempDir(), "file")
	must(t, os.WriteFile(path, content, 0o600))
	return path
}

func TestTokenGuardsAllButHealthChecks(t *testing.T) {
	server := transport.Security{Token: "secret"}
	for token, want := range map[transport.Token]codes.Code{"secret": codes.OK, "secre": codes.Unauthenticated, "": codes.Unauthenticated} {
		conn := connect(t, transport.Security{Token: token}, server)
		if _, err := get(t.Context(), conn, nil); status.Code(err) != want {
			t.Errorf("the token %q gives %v", string(token), err)
		}
		_, err := grpc_health_v1.NewHealthClient(conn).Check(t.Context(), &grpc_health_v1.HealthCheckRequest{})
		must(t, err)
	}
	if printed := fmt.Sprintf("%+v", server); strings.Contains(printed, "secret") {
		t.Errorf("the token shows in %s", printed)
	}
}

func TestTLSIsMutual(t *testing.T) {
	server, err := securityOf(t, transporttest.TLSEnvironment(t))
	must(t, err)
	if _, err := get(t.Context(), connect(t, server, server), nil); err != nil || server.Open() {
		t.Errorf("a member gets %v; Open is %t", err, server.Open())
	}

	stranger, err := securityOf(t, transporttest.TLSEnvironment(t))
	must(t, err)
	impostor, anonymous := transport.Security{TLS: server.TLS.Clone()}, transport.Security{TLS: server.TLS.Clone()}
	impostor.TLS.Certificates, anonymous.TLS.Certificates = stranger.TLS.Certificates, nil
	for name, other := range map[string]transport.Security{"no TLS": open, "no certificate": anonymous, "another certificate": impostor} {
		if _, err := get(t.Context(), connect(t, other, server), nil); err == nil {
			t.Errorf("a client with %s was served", name)
		}
	}
	if _, err := get(t.Context(), connect(t, server, impostor), nil); err == nil {
		t.Error("a server with another certificate was trusted")
	}
}

func TestTokenFromEnvironment(t *testing.T) {
	file := tempFile(t, []byte("from-file\r\n"))
	for want, variables := range map[transport.Token]environment{
		"":              {"RAY_AUTH_TOKEN": "unused without the mode"},
		"from-variable": {"RAY_AUTH_MODE": "TOKEN", "RAY_AUTH_TOKEN": "from-variable", "RAY_AUTH_TOKEN_PATH": file},
		"from-file":     {"RAY_AUTH_MODE": "token", "RAY_AUTH_TOKEN_PATH": file},
	} {
		if got, err := securityOf(t, variables); err != nil || got.Token != want || got.Open() != (want == "") {
			t.Errorf("%v: got %q, %v", variables, string(got.Token), err)
		}
	}
}

func TestBadEnvironmentNamesItsCause(t *testing.T) {
	blank := tempFile(t, []byte("\n"))
	noAuthority, badAuthority := transporttest.TLSEnvironment(t), transporttest.TLSEnvironment(t)
	noAuthority["RAY_TLS_CA_CERT"], badAuthority["RAY_TLS_CA_CERT"] = "", blank
	for cause, variables := range map[string]environment{
		`RAY_AUTH_MODE is "k8s"`:    {"RAY_AUTH_MODE": "k8s"},
		".ray/auth_token":           {"RAY_AUTH_MODE": "token"},
		"the token is empty":        {"RAY_AUTH_MODE": "token", "RAY_AUTH_TOKEN_PATH": blank},
		"needs RAY_TLS_SERVER_CERT": {"RAY_USE_TLS": "True"},
		"needs RAY_TLS_CA_CERT":     noAuthority,
		"holds no PEM certificate":  badAuthority,
	} {
		if _, err := securityOf(t, variables); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("got %v, want %q", err, cause)
		}
	}
}
