import {
  defaultTextMapGetter,
  defaultTextMapSetter,
  ROOT_CONTEXT,
  SpanKind,
  SpanStatusCode,
  trace,
} from "@opentelemetry/api";
import { W3CTraceContextPropagator } from "@opentelemetry/core";
import { OTLPTraceExporter } from "@opentelemetry/exporter-trace-otlp-http";
import {
  defaultResource,
  detectResources,
  envDetector,
  resourceFromAttributes,
} from "@opentelemetry/resources";
import { BasicTracerProvider, BatchSpanProcessor } from "@opentelemetry/sdk-trace-base";
import { metaOf, withMeta } from "../../core/protocol.js";
import type { Observer } from "../../guard/guard.js";
import { failureOf, methodLabel, outcomeOf } from "./outcome.js";

const MAX_TOOL_NAME = 128;

/** One span for each request, between the client's and the server's. The `OTEL_*` variables configure it. */
export function startSpans(): { observe: Observer; close(): Promise<void> } {
  const provider = new BasicTracerProvider({
    resource: defaultResource()
      .merge(resourceFromAttributes({ "service.name": "handleguard" }))
      .merge(detectResources({ detectors: [envDetector] })),
    spanProcessors: [new BatchSpanProcessor(new OTLPTraceExporter())],
  });
  const tracer = provider.getTracer("handleguard");
  const propagator = new W3CTraceContextPropagator();

  const observe: Observer = async (call, handle) => {
    const { request } = call;
    const method = methodLabel(request.method);
    const name = method === "tools/call" ? request.params?.name : undefined;
    const tool = typeof name === "string" ? name.slice(0, MAX_TOOL_NAME) : undefined;
    const { traceparent, tracestate } = metaOf(request.params);
    const carried = Object.entries({ traceparent, tracestate }).filter(
      ([, text]) => typeof text === "string",
    );
    const parent = propagator.extract(ROOT_CONTEXT, Object.fromEntries(carried), defaultTextMapGetter);
    const attributes = {
      "mcp.method.name": method,
      "gen_ai.tool.name": tool,
      "handleguard.server": call.server.policy.name,
      "handleguard.request_id": call.ids?.requestId,
    };
    const span = tracer.startSpan(
      tool ? `${method} ${tool}` : method,
      { kind: SpanKind.SERVER, attributes },
      parent,
    );

    const onward: Record<string, string> = {};
    propagator.inject(trace.setSpan(parent, span), onward, defaultTextMapSetter);
    let outcome: string | undefined;
    try {
      const reply = await handle({
        ...call,
        request: { ...request, params: withMeta(request.params, onward) },
      });
      outcome = outcomeOf(reply);
      return reply;
    } finally {
      outcome ??= failureOf(call.signal);
      span.setAttribute("handleguard.outcome", outcome);
      if (outcome !== "ok" && outcome !== "input_required")
        span.setAttribute("error.type", outcome).setStatus({ code: SpanStatusCode.ERROR });
      span.end();
    }
  };
  // A collector that is away is no reason to fail a shutdown.
  return { observe, close: () => provider.shutdown().catch(() => {}) };
}
