package gcs

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/url"
	"strings"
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

// byLocalName admits requests that name this machine as only its own user would.
// Another name is that of a web site which has pointed it here, to read the page
// through a visitor's browser.
func byLocalName(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		host := (&url.URL{Host: r.Host}).Hostname()
		if !strings.EqualFold(host, "localhost") && net.ParseIP(host) == nil {
			http.Error(w, "without a token, open this page as localhost or by its IP address", http.StatusForbidden)
			return
		}
		next.ServeHTTP(w, r)
	})
}

func (d *Daemon) serveHTTP(ctx context.Context) error {
	mux := http.NewServeMux()
	security := d.config.Security
	page := guard(security, d.page())
	if security.Token == "" && security.TLS == nil && d.http.Addr().(*net.TCPAddr).IP.IsLoopback() {
		page = byLocalName(page)
	}
	mux.Handle("GET /", page)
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
