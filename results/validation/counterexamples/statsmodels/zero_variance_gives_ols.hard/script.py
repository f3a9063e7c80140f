import pandas as pd
import statsmodels.formula.api as smf

file = pd.read_csv('data.csv', dtype=str, keep_default_na=False)
d = pd.DataFrame({'_all': [1] * len(file)})
d['id'] = [c or None for c in file['id']]
d['y'] = [float(c or 'nan') for c in file['y']]

model = smf.mixedlm('y ~ 1', d, groups='id')
fit = model.fit(reml=True)
print(fit.summary())
print('loglik', fit.llf, 'converged', fit.converged, 'scale', fit.scale)
print(fit.fe_params, fit.bse_fe, fit.cov_re, fit.vcomp, sep='\n')

# At the maximum: log-likelihood -34.4634556, from 20 rows
#   (Intercept): -6.511588, SE 0.3067342
#   covariance of (Intercept) in id: 0
#   residual variance: 1.881718
