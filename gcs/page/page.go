// Package page is the daemon's read-only web page.
//
// The page is a few embedded files that load nothing from elsewhere and put users'
// text only into text nodes. About once a second, a visible tab asks its replica for
// a view, which is JSON of bounded size, and the replica asks the leader.
//
// The leader takes no snapshot unless someone asks, and shares one among all who do.
// The longer a view takes to make, the longer it is reused, so that watching a large
// cluster takes little of a core.
package page

import (
	"bytes"
	"compress/gzip"
	"context"
	"embed"
	"encoding/json"
	"io"
	"io/fs"
	"net/http"
	"strings"
	"time"

	"github.com/raysched/raysched/proto/apipb"
)

//go:embed assets
var assets embed.FS

const (
	policy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
		"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"
	// patience is how long a view waits for a leader.
	patience = 5 * time.Second
)

// Sources are where a replica gets the page's content.
type Sources struct {
	// View asks the leader's [Service].
	View func(context.Context, *apipb.ViewRequest) (*apipb.ViewReply, error)
	// Replicas needs no leader.
	Replicas func(context.Context) *apipb.ListMembersReply
}

// Handler serves the page. All its links are relative, so it works under any prefix.
func Handler(sources Sources) http.Handler {
	files, _ := fs.Sub(assets, "assets") // fails only for a malformed name
	var replicas shared[[]byte]
	mux := http.NewServeMux()
	mux.Handle("GET /", http.FileServerFS(files))
	mux.HandleFunc("GET /view.json", func(w http.ResponseWriter, r *http.Request) {
		ctx, cancel := context.WithTimeout(r.Context(), patience)
		defer cancel()
		reply, err := sources.View(ctx, &apipb.ViewRequest{Search: strings.ToValidUTF8(r.FormValue("q"), "?")})
		send(w, r, reply.GetGzippedJson(), err)
	})
	mux.HandleFunc("GET /replicas.json", func(w http.ResponseWriter, r *http.Request) {
		content, err := replicas.get(func() ([]byte, error) { return encode(sources.Replicas(context.WithoutCancel(r.Context()))) })
		send(w, r, content, err)
	})
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Security-Policy", policy)
		w.Header().Set("X-Content-Type-Options", "nosniff")
		w.Header().Set("Cache-Control", "no-store")
		mux.ServeHTTP(w, r)
	})
}

// encode returns gzipped JSON.
func encode(value any) ([]byte, error) {
	var buffer bytes.Buffer
	zipper, _ := gzip.NewWriterLevel(&buffer, gzip.BestSpeed) // fails only for a bad level
	if err := json.NewEncoder(zipper).Encode(value); err != nil {
		return nil, err
	}
	err := zipper.Close()
	return buffer.Bytes(), err
}

func send(w http.ResponseWriter, r *http.Request, gzipped []byte, err error) {
	var content io.Reader = bytes.NewReader(gzipped)
	accepted := strings.Contains(r.Header.Get("Accept-Encoding"), "gzip")
	if err == nil && !accepted {
		content, err = gzip.NewReader(content)
	}
	if err != nil {
		http.Error(w, "no leader answered: "+err.Error(), http.StatusServiceUnavailable)
		return
	}
	if w.Header().Set("Content-Type", "application/json"); accepted {
		w.Header().Set("Content-Encoding", "gzip")
	}
	_, _ = io.Copy(w, content) // the reader may have left
}
