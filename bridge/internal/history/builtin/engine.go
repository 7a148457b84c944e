package builtin

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/prometheus/prometheus/promql"
	"github.com/prometheus/prometheus/promql/parser"
	"github.com/prometheus/prometheus/storage"
)

// subqueryStep is that of a subquery that gives none.
const subqueryStep = time.Minute

var errTooManySteps = fmt.Errorf("its subqueries have more than %d steps: use a longer step or a shorter range", maxSubquerySteps)

// engine is Prometheus's, with a limit on the steps of subqueries.
type engine struct{ *promql.Engine }

func newEngine() engine {
	return engine{promql.NewEngine(promql.EngineOpts{
		Timeout: QueryTimeout, MaxSamples: MaxQuerySamples, EnableAtModifier: true, EnableNegativeOffset: true,
		NoStepSubqueryIntervalFn: func(int64) int64 { return subqueryStep.Milliseconds() },
	})}
}

func (e engine) NewInstantQuery(ctx context.Context, q storage.Queryable, o promql.QueryOpts, text string, at time.Time) (promql.Query, error) {
	return limitSteps(e.Engine.NewInstantQuery(ctx, q, o, text, at))
}

func (e engine) NewRangeQuery(ctx context.Context, q storage.Queryable, o promql.QueryOpts, text string, start, end time.Time, step time.Duration) (promql.Query, error) {
	return limitSteps(e.Engine.NewRangeQuery(ctx, q, o, text, start, end, step))
}

// limitSteps has a query fail when it runs, as it does past the other limits.
func limitSteps(query promql.Query, err error) (promql.Query, error) {
	if err != nil {
		return nil, err
	}
	if statement, ok := query.Statement().(*parser.EvalStmt); ok && subquerySteps(statement) > maxSubquerySteps {
		return refusedQuery{query}, nil
	}
	return query, nil
}

type refusedQuery struct{ promql.Query }

func (refusedQuery) Exec(context.Context) *promql.Result { return &promql.Result{Err: errTooManySteps} }

func subquerySteps(statement *parser.EvalStmt) (steps float64) {
	parser.Inspect(statement.Expr, func(node parser.Node, parents []parser.Node) error {
		if subquery, ok := node.(*parser.SubqueryExpr); ok {
			seconds := float64(statement.End.Unix()-statement.Start.Unix()) + subquery.Range.Seconds()
			for _, parent := range parents {
				if outer, ok := parent.(*parser.SubqueryExpr); ok {
					seconds += outer.Range.Seconds()
				}
			}
			steps += seconds / cmp.Or(subquery.Step, subqueryStep).Seconds()
		}
		return nil
	})
	return steps
}
