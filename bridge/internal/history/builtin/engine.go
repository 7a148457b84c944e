package builtin

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/prometheus/prometheus/promql"
	"github.com/prometheus/prometheus/promql/parser"
	"github.com/prometheus/prometheus/storage"

	"github.com/outvane/outvane/topics"
)

// subqueryStep is the default step of a subquery.
const subqueryStep = time.Minute

var errTooManySteps = fmt.Errorf("its subqueries have more than %d steps: use a longer step or a shorter range", maxSubquerySteps)

// engine is Prometheus's PromQL engine, with limits on the costs that it does not count itself.
type engine struct{ *promql.Engine }

func newEngine() engine {
	return engine{promql.NewEngine(promql.EngineOpts{
		Timeout: QueryTimeout, MaxSamples: MaxQuerySamples, EnableAtModifier: true, EnableNegativeOffset: true,
		NoStepSubqueryIntervalFn: func(int64) int64 { return subqueryStep.Milliseconds() },
	})}
}

func (e engine) NewInstantQuery(ctx context.Context, q storage.Queryable, o promql.QueryOpts, text string, at time.Time) (promql.Query, error) {
	if err := CheckCost(MaxQueryOperators, text); err != nil {
		return nil, err
	}
	return limit(e.Engine.NewInstantQuery(ctx, q, o, text, at))
}

func (e engine) NewRangeQuery(ctx context.Context, q storage.Queryable, o promql.QueryOpts, text string, start, end time.Time, step time.Duration) (promql.Query, error) {
	if err := CheckCost(MaxQueryOperators, text); err != nil {
		return nil, err
	}
	return limit(e.Engine.NewRangeQuery(ctx, q, o, text, start, end, step))
}

func limit(query promql.Query, err error) (promql.Query, error) {
	if err != nil {
		return nil, err
	}
	return limitedQuery{query}, nil
}

// A limitedQuery checks the extra limits in Exec, so that they fail a query in the same way as the engine's own.
type limitedQuery struct{ promql.Query }

func (q limitedQuery) Exec(ctx context.Context) *promql.Result {
	statement, ok := q.Statement().(*parser.EvalStmt)
	if !ok {
		return q.Query.Exec(ctx)
	}
	if subquerySteps(statement) > maxSubquerySteps {
		return &promql.Result{Err: errTooManySteps}
	}
	var made labelGrowth
	if made.add(statement.Expr); made.bytes(topics.MaxTextBytes) > maxMadeBytesEach {
		return &promql.Result{Err: errLabelsTooLong}
	}
	defer limitCountValues(statement.Expr, made)()
	return q.Query.Exec(context.WithValue(ctx, labelGrowthKey{}, made))
}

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
