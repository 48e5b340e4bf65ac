package page

import (
	"context"
	"sync"
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"

	"github.com/raysched/raysched/gcs/leader"
	"github.com/raysched/raysched/proto/apipb"
	"github.com/raysched/raysched/scheduler/diagnosis"
)

const (
	// A shared value is kept for keepFactor times as long as it took to make, within
	// these bounds.
	leastKept, mostKept = 900 * time.Millisecond, 10 * time.Second
	keepFactor          = 9
	// searchesKept is how many views of one snapshot are kept.
	searchesKept = 32
)

// shared is a value that is made on demand, by one caller at a time, and dropped soon.
type shared[T any] struct {
	mu    sync.Mutex
	value *T
}

func (s *shared[T]) get(create func() (T, error)) (T, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.value != nil {
		return *s.value, nil
	}
	began := time.Now()
	value, err := create()
	if err == nil {
		s.value = &value
		time.AfterFunc(min(max(keepFactor*time.Since(began), leastKept), mostKept), s.drop)
	}
	return value, err
}

func (s *shared[T]) drop() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.value = nil
}

// Service makes views on the leader.
type Service struct {
	apipb.UnimplementedPageServer
	facts   func(context.Context) (diagnosis.Facts, error)
	history func() []leader.Happening
	latest  shared[*edition]
}

// NewService returns a service that calls facts only when it is asked for a view.
func NewService(facts func(context.Context) (diagnosis.Facts, error), history func() []leader.Happening) *Service {
	return &Service{facts: facts, history: history}
}

// View returns the part of the cluster that a search matches.
func (s *Service) View(ctx context.Context, r *apipb.ViewRequest) (*apipb.ViewReply, error) {
	wanted := parseSearch(r.Search)
	e, err := s.latest.get(func() (*edition, error) {
		facts, err := s.facts(ctx)
		if err != nil {
			return nil, err
		}
		e := &edition{survey: newSurvey(facts, s.history())}
		e.views, _ = simplelru.NewLRU[search, []byte](searchesKept, nil) // fails only for a size of zero
		// The first view is made here so that its cost counts.
		_, err = e.view(wanted)
		return e, err
	})
	if err != nil {
		return nil, err
	}
	content, err := e.view(wanted)
	return &apipb.ViewReply{GzippedJson: content}, err
}

// edition is a survey, and the views that have been made of it.
type edition struct {
	mu     sync.Mutex
	survey *survey
	views  *simplelru.LRU[search, []byte]
}

func (e *edition) view(wanted search) ([]byte, error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if content, made := e.views.Get(wanted); made {
		return content, nil
	}
	content, err := encode(e.survey.view(wanted))
	if err == nil {
		e.views.Add(wanted, content)
	}
	return content, err
}
