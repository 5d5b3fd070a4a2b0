const rule = (name, from, to) => ({ name, severity: 'error', from, to });
const packageOtherThan = (names) => ({ path: '^node_modules/', pathNot: `^node_modules/(${names})/` });

module.exports = {
  forbidden: [
    rule('no-cycles', {}, { circular: true }),
    rule('resolvable', {}, { couldNotResolve: true }),
    rule('no-development-packages', {}, { dependencyTypes: ['npm-dev', 'npm-no-pkg'], pathNot: '@types/' }),
    rule('machines-import-xstate-alone', { path: '^machines/' }, { pathNot: '^(machines|node_modules/xstate)/' }),
    rule('streams-stand-alone', { path: '^streams/' }, { path: '^(adapters|engine|machines|ops|test)/' }),
    rule('streams-do-no-io', { path: '^streams/' }, { dependencyTypes: ['core'] }),
    rule('streams-import-rxjs-and-time', { path: '^streams/' }, packageOtherThan('rxjs|luxon|cron-parser')),
    rule('adapters-stay-below', { path: '^adapters/' }, { path: '^(engine|ops|streams|test)/' }),
    rule(
      'adapters-take-only-machine-types',
      { path: '^adapters/' },
      { path: '^machines/', dependencyTypesNot: ['type-only'] },
    ),
    rule('engine-stays-below-ops', { path: '^engine/' }, { path: '^(ops|test)/' }),
    rule(
      'engine-knows-no-vendor',
      { path: '^engine/' },
      { path: '^(adapters/(postgres|embedded)|node_modules/(@types/)?pg[^/]*)/' },
    ),
    rule(
      'ops-uses-the-two-entries',
      { path: '^ops/' },
      { path: '^(adapters|engine|machines|streams|test)/', pathNot: '^engine/(index|operations)\\.ts$' },
    ),
  ],
  options: {
    doNotFollow: { path: 'node_modules' },
    tsPreCompilationDeps: true,
    enhancedResolveOptions: { exportsFields: ['exports'], conditionNames: ['import', 'node', 'default'] },
  },
};
