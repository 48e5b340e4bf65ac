package gcs

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/raysched/raysched/proto/transport"
)

func newRegistry() *prometheus.Registry {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	return registry
}

// guard admits requests that carry the certificate and the token: the latter as a
// bearer token, or as the password that a browser asks its user for.
func guard(security transport.Security, next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if security.TLS != nil && len(r.TLS.VerifiedChains) == 0 {
			http.Error(w, "present a client certificate from the authority in RAY_TLS_CA_CERT", http.StatusForbidden)
			return
		}
		_, password, _ := r.BasicAuth()
		if security.Token.Admits(r.Header.Get("Authorization")) || security.Token.Admits("Bearer "+password) {
			next.ServeHTTP(w, r)
			return
		}
		w.Header().Set("WWW-Authenticate", `Basic realm="raysched", charset="UTF-8"`)
		http.Error(w, "give the cluster's token as a bearer token, or as the password of any user name", http.StatusUnauthorized)
	})
}

func (d *Daemon) serveHTTP(ctx context.Context) error {
	mux := http.NewServeMux()
	security := d.config.Security
	mux.Handle("GET /", guard(security, d.page()))
	mux.Handle("GET /metrics", guard(security, promhttp.HandlerFor(d.registry, promhttp.HandlerOpts{})))
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ok") })
	mux.HandleFunc("GET /readyz", func(w http.ResponseWriter, _ *http.Request) {
		if !d.router.ready() {
			http.Error(w, "there is no leader", http.StatusServiceUnavailable)
			return
		}
		fmt.Fprintln(w, "ok")
	})
	server := &http.Server{Handler: mux, ReadHeaderTimeout: 10 * time.Second, ErrorLog: slog.NewLogLogger(d.config.Logger.Handler(), slog.LevelDebug)}
	listener := d.http
	if security.TLS != nil {
		config := security.TLS.Clone()
		config.ClientAuth = tls.VerifyClientCertIfGiven // health probes have none
		listener = tls.NewListener(listener, config)
	}
	context.AfterFunc(ctx, func() { _ = server.Close() })
	if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}
