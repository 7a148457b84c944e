package topics

import (
	"bytes"
	"math"
	"math/rand/v2"
	"reflect"
	"testing"
	"time"
)

// fillRandomly leaves some fields zero, and gives the others values of which many are awkward in JSON.
func fillRandomly(r *rand.Rand, v reflect.Value, zeroOneIn int) {
	if r.IntN(zeroOneIn) == 0 {
		return
	}
	switch v.Kind() { //nolint:exhaustive // the default is for the sorts that no payload has
	case reflect.Bool:
		v.SetBool(true)
	case reflect.String:
		texts := []string{"eth0", "/var/lib", "a{", "b[", `"`, `\`, "<&>", "\n\x00\x7f", "é\u2028", "\xff", "~ "}
		v.SetString(texts[r.IntN(len(texts))])
	case reflect.Int, reflect.Int32, reflect.Int64:
		v.SetInt(int64(r.Uint64())>>r.IntN(64) | 1)
	case reflect.Uint8, reflect.Uint32, reflect.Uint64:
		v.SetUint(r.Uint64()>>r.IntN(64) | 1)
	case reflect.Float64:
		numbers := []float64{1, -2.5, 1e-6, 9.9e-7, 1e21, 9.9e20, math.MaxFloat64, r.NormFloat64() * 100}
		v.SetFloat(numbers[r.IntN(len(numbers))])
	case reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		fillRandomly(r, v.Elem(), zeroOneIn)
	case reflect.Slice:
		v.Set(reflect.MakeSlice(v.Type(), 1+r.IntN(2), 2))
		for i := range v.Len() {
			fillRandomly(r, v.Index(i), zeroOneIn)
		}
	case reflect.Map:
		key, value := reflect.New(v.Type().Key()).Elem(), reflect.New(v.Type().Elem()).Elem()
		fillRandomly(r, key, zeroOneIn)
		fillRandomly(r, value, zeroOneIn)
		v.Set(reflect.MakeMap(v.Type()))
		v.SetMapIndex(key, value)
	case reflect.Struct:
		if t, ok := v.Addr().Interface().(*time.Time); ok {
			*t = time.Unix(r.Int64N(1<<32), r.Int64N(1000)*1e6).UTC()
			return
		}
		for i := range v.NumField() {
			fillRandomly(r, v.Field(i), zeroOneIn)
		}
	default:
		panic("fillRandomly does not know " + v.Type().String())
	}
}

func randomPayload[P Payload](seed uint64) (payload P) {
	fillRandomly(rand.New(rand.NewPCG(seed, 0)), reflect.ValueOf(&payload).Elem(), 2+int(seed%20))
	return payload
}

func checkEncoding[P Payload](t *testing.T, payload P) {
	t.Helper()
	want, wantErr := appendJSON(nil, payload)
	if got, err := Encode(payload); !bytes.Equal(got, want) || (err == nil) != (wantErr == nil) {
		t.Fatalf("after a change to a payload, run go generate ./topics\ngot  %s (%v)\nwant %s (%v)", got, err, want, wantErr)
	}
}

func TestGeneratedEncodingIsThatOfEncodingJSON(t *testing.T) {
	for seed := range uint64(300) {
		checkEncoding(t, randomPayload[Sample](seed))
		checkEncoding(t, randomPayload[Ack](seed))
	}
	for _, number := range []float64{math.NaN(), math.Inf(-1), math.Copysign(0, -1)} {
		checkEncoding(t, Sample{Readings: Readings{Load: &Load{Avg5: number}, Disks: []Disk{}}})
	}
	checkEncoding(t, Ack{Time: time.Date(10000, 1, 1, 0, 0, 0, 0, time.UTC)})
	checkEncoding(t, Ack{Time: time.Date(2026, 1, 1, 0, 0, 0, 1, time.FixedZone("", 5400))})
}

func TestStatesThatDifferInAnyFieldAreNotEqual(t *testing.T) {
	for seed := range uint64(20) {
		a, b := randomPayload[State](seed), randomPayload[State](seed)
		var clearEach func(path string, v reflect.Value)
		clearEach = func(path string, v reflect.Value) {
			if v.Kind() == reflect.Struct && v.Type() != reflect.TypeFor[time.Time]() {
				for i := range v.NumField() {
					clearEach(path+"."+v.Type().Field(i).Name, v.Field(i))
				}
				return
			}
			old, wasZero := reflect.ValueOf(v.Interface()), v.IsZero()
			v.SetZero()
			if a.Equal(&b) != wasZero {
				t.Fatalf("with %s cleared, Equal is %t: after a change to a payload, run go generate ./topics", path, !wasZero)
			}
			v.Set(old)
		}
		clearEach("State", reflect.ValueOf(&b).Elem())
	}
}
