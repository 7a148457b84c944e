package rules

// A ConfigMap has no status, so it is only sent.
func init() { register("configmap", func(Options) Rule { return Rule{} }) }
