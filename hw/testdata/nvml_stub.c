// A stand-in for libnvidia-ml.so.1 with two GPUs. Tests steer it by creating
// files in the directory CONTROL, and compile variants of it:
//   OLD_DRIVER  lacks the newer functions, and power and ECC altogether
//   NO_UUID     lacks a function that nothing works without
//   ORIN        one GPU that answers as a Jetson Orin is reported to
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { OK = 0, NOT_SUPPORTED = 3, NO_PERMISSION = 4, NOT_LOADED = 9, LOST = 15, MISMATCH = 18, UNKNOWN = 999 };
typedef unsigned long long u64;
typedef struct { int *index; } device;

static int indexes[] = {0, 1};

static int on(const char *name) {
	char path[4096];
	snprintf(path, sizeof path, "%s/%s", CONTROL, name);
	return access(path, F_OK) == 0;
}

static void note(const char *name) {
	char path[4096];
	snprintf(path, sizeof path, "%s/%s", CONTROL, name);
	FILE *f = fopen(path, "a");
	fprintf(f, "%d\n", getpid());
	fclose(f);
}

static int state(device d) {
	if (on("hang")) {
		note("hanging");
		for (;;) pause();
	}
	if (on("crash")) {
		fputs("stub gives up\n", stderr);
		_exit(127);
	}
	if (*d.index == 1 && on("lost")) return LOST;
	if (*d.index == 1 && on("unknown")) return UNKNOWN;
	return on("unsupported") ? NOT_SUPPORTED : OK;
}

#ifdef ORIN
#define MEASURED(v) 0
#else
#define MEASURED(v) (v)
#endif

const char *nvmlErrorString(int code) {
	switch (code) {
	case NOT_LOADED: return "Driver Not Loaded";
	case LOST: return "GPU is lost";
	case MISMATCH: return "Driver/library version mismatch";
	default: return "Unknown Error";
	}
}

int nvmlInit_v2(void) {
	note("starts");
	if (on("chatty")) {
		puts("WARNING: this is not JSON");
		fflush(stdout);
	}
	return on("not-loaded") ? NOT_LOADED : on("mismatch") ? MISMATCH : OK;
}

int nvmlSystemGetDriverVersion(char *s, unsigned n) { snprintf(s, n, "550.54.15"); return OK; }

int nvmlDeviceGetCount_v2(unsigned *n) {
	*n = on("unplugged") ? 1 : 1 + MEASURED(1);
	return OK;
}

int nvmlDeviceGetHandleByIndex_v2(unsigned i, device *d) {
	d->index = &indexes[i];
	if (on(i ? "second-denied" : "first-denied")) return NO_PERMISSION;
	return i == 1 && on("lost") ? LOST : OK;
}

#ifndef NO_UUID
int nvmlDeviceGetUUID(device d, char *s, unsigned n) { snprintf(s, n, "GPU-%d", *d.index); return OK; }
#endif

int nvmlDeviceGetName(device d, char *s, unsigned n) {
	snprintf(s, n, "%s", MEASURED(1) ? (*d.index ? "Stub L4" : "Stub T4") : "Orin (nvgpu)");
	return OK;
}

int nvmlDeviceGetUtilizationRates(device d, unsigned u[2]) { u[0] = MEASURED(40 + *d.index); u[1] = 7; return state(d); }
int nvmlDeviceGetTemperature(device d, int sensor, unsigned *t) { *t = MEASURED(60); return state(d); }
int nvmlDeviceGetClockInfo(device d, int kind, unsigned *mhz) { *mhz = MEASURED(kind == 2 ? 5001 : 1590); return state(d); }
int nvmlDeviceGetCurrentClocksThrottleReasons(device d, u64 *bits) { *bits = MEASURED(1 | 4); return state(d); }

int nvmlDeviceGetMemoryInfo(device d, u64 m[3]) {
	m[0] = 16ULL << 30, m[1] = 13ULL << 30, m[2] = 3ULL << 30;
	return state(d);
}

#ifndef OLD_DRIVER
struct memory2 { unsigned version; u64 total, reserved, free, used; };

int nvmlDeviceGetMemoryInfo_v2(device d, struct memory2 *m) {
	m->total = 16ULL << 30, m->reserved = 1ULL << 30, m->free = 13ULL << 30, m->used = 2ULL << 30;
	return state(d);
}

int nvmlDeviceGetTemperatureV(device d, int t[3]) { t[2] = MEASURED(61); return state(d); }
int nvmlDeviceGetPowerUsage(device d, unsigned *mw) { *mw = MEASURED(35449); return state(d); }
int nvmlDeviceGetCurrentClocksEventReasons(device d, u64 *bits) { *bits = MEASURED(1 | 4 | 64); return state(d); }
int nvmlDeviceGetTotalEccErrors(device d, int kind, int span, u64 *n) { *n = kind == 0 ? 5 : 0; return state(d); }
#endif
