import pandas as pd
import statsmodels.formula.api as smf

file = pd.read_csv('data-2.csv', dtype=str, keep_default_na=False)
d = pd.DataFrame({'_all': [1] * len(file)})
d['g'] = [c or None for c in file['g']]
d['x'] = [float(c or 'nan') for c in file['x']]
d['y'] = [float(c or 'nan') for c in file['y']]
d['f'] = pd.Categorical([c or None for c in file['f']]).set_categories(['a', 'b', 'c', 'd'])

model = smf.mixedlm('y ~ 0 + f', d, groups='g', re_formula='0 + x')
fit = model.fit(reml=False)
print(fit.summary())
print('loglik', fit.llf, 'converged', fit.converged, 'scale', fit.scale)
print(fit.fe_params, fit.bse_fe, fit.cov_re, fit.vcomp, sep='\n')

# At the maximum: log-likelihood -9.117620503, from 37 rows
#   fa: 1.482857, SE 0.1080814
#   fb: -0.7266362, SE 0.09907116
#   fc: -0.899481, SE 0.08576109
#   fd: -0.5072091, SE 0.09978407
#   covariance of x in g: 0.04229435
#   residual variance: 0.08044721
