package transport

import (
	"cmp"
	"context"
	"crypto/subtle"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/status"
	"google.golang.org/grpc/tap"
)

// Security is what a process presents and demands. The zero value is open and
// unencrypted, as Ray is by default.
type Security struct {
	Token Token
	// TLS serves both ends: Ray presents one certificate as server and client.
	TLS *tls.Config
}

// Token is a shared secret. It prints as a placeholder.
type Token string

func (Token) String() string { return "(token)" }

// Admits reports whether an Authorization header carries the token, or none is
// needed.
func (t Token) Admits(header string) bool {
	return t == "" || subtle.ConstantTimeCompare([]byte(header), []byte(t.header())) == 1
}

func (t Token) header() string { return "Bearer " + string(t) }

// GetRequestMetadata implements [credentials.PerRPCCredentials].
func (t Token) GetRequestMetadata(context.Context, ...string) (map[string]string, error) {
	return map[string]string{"authorization": t.header()}, nil
}

// RequireTransportSecurity implements [credentials.PerRPCCredentials]. Ray
// allows a token without TLS.
func (Token) RequireTransportSecurity() bool { return false }

// Open reports whether anyone who reaches the port is let in.
func (s Security) Open() bool { return s.Token == "" && s.TLS == nil }

// FromEnvironment reads the variables by which Ray itself is secured.
func FromEnvironment() (Security, error) {
	token, err := tokenFromEnvironment()
	if err != nil {
		return Security{}, err
	}
	config, err := tlsFromEnvironment()
	return Security{Token: token, TLS: config}, err
}

func tokenFromEnvironment() (Token, error) {
	switch mode := os.Getenv("RAY_AUTH_MODE"); strings.ToLower(mode) {
	case "", "disabled":
		return "", nil
	case "token":
	default:
		return "", fmt.Errorf(`RAY_AUTH_MODE is %q; raysched supports "token" and "disabled"`, mode)
	}
	token := os.Getenv("RAY_AUTH_TOKEN")
	if token == "" {
		home, _ := os.UserHomeDir() // without one, the read below names what is missing
		content, err := os.ReadFile(cmp.Or(os.Getenv("RAY_AUTH_TOKEN_PATH"), filepath.Join(home, ".ray", "auth_token")))
		if err != nil {
			return "", fmt.Errorf("RAY_AUTH_MODE=token needs RAY_AUTH_TOKEN or a token file: %w", err)
		}
		token = string(content)
	}
	if token = strings.TrimSpace(token); token == "" {
		return "", errors.New("RAY_AUTH_MODE=token, but the token is empty")
	}
	return Token(token), nil
}

func tlsFromEnvironment() (*tls.Config, error) {
	if use := strings.ToLower(os.Getenv("RAY_USE_TLS")); use != "1" && use != "true" {
		return nil, nil
	}
	certificate, err := tls.LoadX509KeyPair(os.Getenv("RAY_TLS_SERVER_CERT"), os.Getenv("RAY_TLS_SERVER_KEY"))
	if err != nil {
		return nil, fmt.Errorf("RAY_USE_TLS needs RAY_TLS_SERVER_CERT and RAY_TLS_SERVER_KEY: %w", err)
	}
	pem, err := os.ReadFile(os.Getenv("RAY_TLS_CA_CERT"))
	if err != nil {
		return nil, fmt.Errorf("RAY_USE_TLS needs RAY_TLS_CA_CERT: %w", err)
	}
	authorities := x509.NewCertPool()
	if !authorities.AppendCertsFromPEM(pem) {
		return nil, errors.New("the file named by RAY_TLS_CA_CERT holds no PEM certificate")
	}
	return &tls.Config{
		Certificates: []tls.Certificate{certificate},
		RootCAs:      authorities,
		ClientCAs:    authorities,
		ClientAuth:   tls.RequireAndVerifyClientCert,
		MinVersion:   tls.VersionTLS12,
	}, nil
}

func (s Security) credentials() credentials.TransportCredentials {
	if s.TLS == nil {
		return insecure.NewCredentials()
	}
	return credentials.NewTLS(s.TLS)
}

func (s Security) dialOptions() []grpc.DialOption {
	options := []grpc.DialOption{grpc.WithTransportCredentials(s.credentials())}
	if s.Token != "" {
		options = append(options, grpc.WithPerRPCCredentials(s.Token))
	}
	return options
}

func (s Security) serverOptions() []grpc.ServerOption {
	var options []grpc.ServerOption
	if s.TLS != nil {
		options = append(options, grpc.Creds(s.credentials()))
	}
	if s.Token != "" {
		options = append(options, grpc.InTapHandle(s.checkToken))
	}
	return options
}

// checkToken runs on a call's headers, before a stranger's message is read.
// As in Ray, a health check needs no token.
func (s Security) checkToken(ctx context.Context, call *tap.Info) (context.Context, error) {
	if call.FullMethodName == "/grpc.health.v1.Health/Check" || s.Token.Admits(first(call.Header["authorization"])) {
		return ctx, nil
	}
	return ctx, status.Error(codes.Unauthenticated,
		"InvalidAuthToken: the token is missing or wrong; set RAY_AUTH_MODE=token and RAY_AUTH_TOKEN as on the cluster")
}
