// Each folder of lib/ and the folders that it may import, types included.
const CORE = ['rpc', 'protocol', 'context'];
const LAYERS = {
  peers: [],
  rpc: [],
  protocol: ['rpc'],
  context: ['rpc', 'protocol'],
  transports: [...CORE, 'workspace'],
  workspace: CORE,
  decorators: CORE,
  session: CORE,
  stores: [...CORE, 'peers', 'session'],
  discovery: [...CORE, 'decorators', 'session'],
  pipeline: [...CORE, 'decorators', 'discovery'],
  turn: [...CORE, 'decorators', 'peers', 'pipeline', 'session', 'workspace'],
  connection: [...CORE, 'decorators', 'discovery', 'pipeline', 'session', 'turn'],
  module: [
    ...CORE,
    'connection',
    'discovery',
    'fastify',
    'pipeline',
    'session',
    'stores',
    'transports',
  ],
  playground: [],
  fastify: [...CORE, 'connection', 'discovery', 'module', 'pipeline', 'playground', 'transports'],
  client: [...CORE, 'transports', 'workspace'],
  cli: [...CORE, 'client', 'playground', 'transports'],
};
// What lib/ai may import besides lib/index.ts. None of these touches a connection or a session.
const PURE_HELPERS = [
  'discovery/definition.error',
  'peers/dto.properties',
  'peers/optional-peer',
  'rpc/json',
  'rpc/message',
  'rpc/message-of',
  'rpc/within',
];

module.exports = {
  forbidden: [
    { name: 'no-cycles', severity: 'error', from: {}, to: { circular: true } },
    ...Object.entries(LAYERS).map(([layer, allowed]) => ({
      name: `layer-${layer}`,
      severity: 'error',
      from: { path: `^lib/${layer}/` },
      to: { path: '^lib/', pathNot: `^lib/(${[layer, ...allowed].join('|')})/` },
    })),
    {
      name: 'ai-uses-the-public-api',
      severity: 'error',
      from: { path: '^lib/ai/' },
      to: { path: '^lib/', pathNot: ['^lib/ai/', `^lib/(index|${PURE_HELPERS.join('|')})[.]ts$`] },
    },
    {
      name: 'wire-knows-no-nest',
      severity: 'error',
      from: {
        path: '^lib/(rpc|protocol|transports|workspace|cli|client)/',
        pathNot: '^lib/client/nest/',
      },
      to: { path: '@nestjs|fastify' },
    },
    {
      name: 'sdk-types-only',
      severity: 'error',
      from: { path: '^lib/' },
      to: { path: '@agentclientprotocol', dependencyTypesNot: ['type-only'] },
    },
  ],
  options: {
    doNotFollow: { path: 'node_modules' },
    tsPreCompilationDeps: true,
    tsConfig: { fileName: 'tsconfig.build.json' },
    enhancedResolveOptions: {
      exportsFields: ['exports'],
      conditionNames: ['import', 'node', 'default'],
    },
  },
};
