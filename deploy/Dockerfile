# Build from the repository's root: docker build -f deploy/Dockerfile -t handleguard .
FROM node:22-slim AS build
WORKDIR /app
COPY package.json package-lock.json ./
RUN npm ci --ignore-scripts
COPY tsconfig.json tsconfig.build.json ./
COPY scripts scripts
COPY src src
RUN npm run build && npm prune --omit=dev --ignore-scripts

FROM node:22-slim
COPY --from=build /app/node_modules /app/node_modules
COPY --from=build /app/dist /app/dist
COPY package.json /app/
COPY presets /app/presets
RUN chmod +x /app/dist/cli/main.js && ln -s /app/dist/cli/main.js /usr/local/bin/handleguard
ENV NODE_ENV=production
USER node
# The users' own files of stdio servers. Mount a volume here.
RUN mkdir -p /home/node/.local/share/handleguard/users
# Mount handleguard.yaml here.
WORKDIR /etc/handleguard
EXPOSE 8787
HEALTHCHECK --interval=5s --timeout=5s CMD ["node", "-e", "fetch('http://127.0.0.1:8787/readyz').then(r => process.exit(r.ok ? 0 : 1))"]
# V8 would throw optimised code away in each idle spell. The flag works neither in NODE_OPTIONS nor once Node runs.
ENTRYPOINT ["node", "--no-memory-reducer", "/app/dist/cli/main.js"]
CMD ["serve"]
