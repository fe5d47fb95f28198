package csvtext

import "testing"

func TestGuarded(t *testing.T) {
	for text, want := range map[string]string{
		"on": "on", "a-b=c": "a-b=c", "0:8,0:8": "0:8,0:8", "=1+1": "'=1+1", "@SUM(A1)": "'@SUM(A1)", "-x": "'-x", "a; +x": "a; '+x", "a;=b": "a;'=b", "a\n=b": "a\n'=b",
	} {
		if got := Guarded(text); got != want {
			t.Errorf("%q gives %q, not %q", text, got, want)
		}
	}
}
