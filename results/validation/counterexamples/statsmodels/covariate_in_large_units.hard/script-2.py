import pandas as pd
import statsmodels.formula.api as smf

file = pd.read_csv('data-2.csv', dtype=str, keep_default_na=False)
d = pd.DataFrame({'_all': [1] * len(file)})
d['g'] = [c or None for c in file['g']]
d['t'] = [float(c or 'nan') for c in file['t']]
d['y'] = [float(c or 'nan') for c in file['y']]
d['z'] = [float(c or 'nan') for c in file['z']]
d['x'] = [float(c or 'nan') for c in file['x']]

model = smf.mixedlm('y ~ 1 + z + x + t', d, groups='g', re_formula='1 + t')
fit = model.fit(reml=True)
print(fit.summary())
print('loglik', fit.llf, 'converged', fit.converged, 'scale', fit.scale)
print(fit.fe_params, fit.bse_fe, fit.cov_re, fit.vcomp, sep='\n')

# At the maximum: log-likelihood -70.5536446, from 68 rows
#   (Intercept): -0.03072164, SE 0.587902
#   z: -0.6115557, SE 0.2374635
#   x: -0.2220426, SE 0.04671766
#   t: -0.08970749, SE 0.1098253
#   covariance of (Intercept), t in g: 1.367199 0.3418413 0.3418413 0.1844754
#   residual variance: 0.08028354
