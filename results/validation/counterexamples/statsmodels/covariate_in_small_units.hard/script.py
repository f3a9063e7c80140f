import pandas as pd
import statsmodels.formula.api as smf

file = pd.read_csv('data.csv', dtype=str, keep_default_na=False)
d = pd.DataFrame({'_all': [1] * len(file)})
d['g'] = [c or None for c in file['g']]
d['x'] = [float(c or 'nan') for c in file['x']]
d['y'] = [float(c or 'nan') for c in file['y']]

model = smf.mixedlm('y ~ 1', d, groups='g', re_formula='0 + x')
fit = model.fit(reml=False)
print(fit.summary())
print('loglik', fit.llf, 'converged', fit.converged, 'scale', fit.scale)
print(fit.fe_params, fit.bse_fe, fit.cov_re, fit.vcomp, sep='\n')

# At the maximum: log-likelihood -43.96636812, from 10 rows
#   (Intercept): -2.060217, SE 6.264538
#   covariance of x in g: 2.419296e+10
#   residual variance: 204.1237
