package builtin

import (
	"context"
	"sync"
	"time"

	"github.com/prometheus/prometheus/promql"
	"github.com/prometheus/prometheus/storage"
)

// The limits of one query.
const (
	QueryTimeout = time.Minute
	// MaxQuerySamples is how many points it may hold at once. Each takes 16 bytes.
	MaxQuerySamples = 5_000_000
	// MaxQuerySeries is how many series its selectors may match. The engine holds them all before it counts a point.
	MaxQuerySeries = 200_000
	// maxSubquerySteps is needed because the engine allocates for each step before it counts a point: [1y:1ms] would take 250 GB.
	maxSubquerySteps = 1_000_000
	// MaxQueryOperators also counts parentheses. The parser's time grows with the square of their depth, and no timeout stops it.
	MaxQueryOperators = 1000
	// maxRegexpSize bounds its regular expressions, with their repeats written out. Compiled, each character takes about 100 bytes.
	maxRegexpSize = 200_000
	// maxMadeBytes bounds the labels that its functions could make for all series, and maxMadeBytesEach for one.
	maxMadeBytes     = 128 << 20
	maxMadeBytesEach = 256 << 10
)

// Engine returns the PromQL engine, to use with the store as its Queryable.
func (s *Store) Engine() promql.QueryEngine { return s.engine }

// UnavailableError is from a query while the database is not open.
type UnavailableError struct{ error }

func (e UnavailableError) Unwrap() error { return e.error }

// Querier implements [storage.Queryable].
func (s *Store) Querier(mint, maxt int64) (storage.Querier, error) {
	q, err := s.rawQuerier(context.Background(), mint, maxt)
	if err != nil {
		return nil, err
	}
	return &seriesQuerier{Querier: q}, nil
}

// ForRules returns the store with no limit on a query's series, since the default rules select about 14 for each device.
func (s *Store) ForRules() RuleStorage { return RuleStorage{s} }

// RuleStorage is what [Store.ForRules] returns.
type RuleStorage struct{ *Store }

// Querier implements [storage.Queryable].
func (r RuleStorage) Querier(mint, maxt int64) (storage.Querier, error) {
	return r.rawQuerier(context.Background(), mint, maxt)
}

func (s *Store) rawQuerier(ctx context.Context, mint, maxt int64) (storage.Querier, error) {
	db, err := s.acquire(ctx)
	if err != nil {
		return nil, UnavailableError{err}
	}
	q, err := db.Querier(mint, maxt)
	if err != nil {
		db.release()
		return nil, err
	}
	return releasingQuerier{q, sync.OnceFunc(db.release)}, nil
}

// releasingQuerier keeps the database open.
type releasingQuerier struct {
	storage.Querier
	release func()
}

func (q releasingQuerier) Close() error {
	defer q.release()
	return q.Querier.Close()
}
